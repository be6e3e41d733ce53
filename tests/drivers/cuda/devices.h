/* The visible GPUs: what they can do, and how full they and the host are. */
#pragma once

#include "tests/drivers/cuda/sim.h"

extern int device_count;

extern struct usage {
    size_t device[MAX_DEVICES], host, peak_device, peak_host;
    size_t vmm_device, vmm_host, reserved;
} usage;

CUresult devices_discover(void);
CUresult device_check(int device);
bool device_has_managed(int device);
bool device_has_concurrent_access(int device);
bool device_reaches_pageable(int device);

/* Takes from the card, or from the host for CU_DEVICE_CPU. */
CUresult memory_charge(int device, size_t size);
void memory_refund(int device, size_t size);

CUmemLocation location_of(int device);
/* CU_DEVICE_CPU for every kind of host location, CU_DEVICE_INVALID for no location. */
int location_device(CUmemLocation location);
CUresult location_check(CUmemLocation location);
/* Checks that each entry names a location and a possible set of rights. */
CUresult rights_check(const CUmemAccessDesc *rights, size_t count);
