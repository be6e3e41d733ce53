/* The mover's side of touches. A touch waits for an idle device, since the CPU's copy of a unit is
 * right only while no kernel can change it. */
#pragma once

#include "shim/pager/state.h"

/* Serves the touches that need not wait. It can be called within any wait. True if there were any.
 */
bool service_at_once(struct pager *pager);

/* Only those among them that open a few units, and change no chunk's residency. */
void service_faults(struct pager *pager);

/* Serves the others too, unless an order comes first. */
bool service_touches(struct pager *pager);

/* Lets the threads that were just served make their access, before a launch takes it away. */
void service_before_launch(struct pager *pager);
