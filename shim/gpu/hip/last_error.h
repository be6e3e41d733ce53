/* Keeps the shim's own HIP calls out of the thread's last error.
 *
 * Up to ROCm 6 any call overwrites that error; from ROCm 7 only a failure does; and no call sets
 * it. So the shim makes the runtime fail with a rare code, which stands in for the program's error.
 * The runtime keeps or drops the stand-in by its own rules, and the hooks translate it. */
#pragma once

/* Clears the last error and returns it. */
int hip_error_take(void);
/* Makes `error`, which may be 0, the last error. */
void hip_error_put(int error);

/* What the runtime's last error means to the program. */
int hip_error_translate(int reported);
/* The same, after a call that has cleared it. */
int hip_error_consume(int reported);

/* For a hook that answered in the runtime's place: leaves the last error as a call that ended with
 * `status` would. Returns `status`. */
int hip_error_conclude(int status);
