/* The policy in force in this process. */
#pragma once

#include "policy/policy.h"

/* Written once, at start-up. */
extern struct policy settings;

/* False when nothing is to be routed: the shim is disabled, or the policy is bad. */
bool settings_load(void);

/* To follow a warning that the policy cannot be honoured. Under `strict` it does not return. */
void settings_not_honoured(void);
