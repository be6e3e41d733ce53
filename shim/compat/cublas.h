/* cuBLAS and cuBLASLt. One kernel can serve both a strided call and one with arrays of pointers, so
 * the second kind is interposed, and the kernels are known only while none can pass unseen. */
#pragma once

#include <stdatomic.h>

#include "shim/base/scope.h"

/* This thread is inside a call that takes arrays of pointers. */
extern THREAD_LOCAL bool cublas_is_in_call;

extern __attribute__((visibility("hidden"))) atomic_bool cublas_may_hide_pointers;

/* None of its kernels is known from now on. */
void cublas_distrust(const char *why);
