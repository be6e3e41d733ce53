"""Times a workload's steps, in turns that the runner gives.

A workload prints its state and waits for a line of input. By hand: `yes '' | python3 serve.py`.

ready  imports are done, and the GPU is untouched
set    the data is on the GPU, and no step has run
idle   a phase's figures are printed. `step` runs one more step, whose traffic can so be counted;
       `copy` copies a word, at which the shim may refresh its report; all else ends the phase
"""

import contextlib
import ctypes
import functools
import os
import statistics
import sys
import time


def next_order(state):
    print(state, flush=True)
    return sys.stdin.readline()


def wait_for_turn(state="ready"):
    if not next_order(state):
        sys.exit(1)


def call_driver(name, *arguments):
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise RuntimeError(f"{name} gave status {status}")


@contextlib.contextmanager
def primary_context():
    """JAX leaves no context current."""
    context = ctypes.c_void_p()
    call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call_driver("cuCtxPushCurrent_v2", context)
    yield
    call_driver("cuCtxPopCurrent_v2", ctypes.byref(context))
    call_driver("cuDevicePrimaryCtxRelease_v2", 0)


def copy_a_word():
    """Through the driver, since a framework's own memory is paged."""
    address, word, size = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_size_t(4)
    with primary_context():
        call_driver("cuMemAlloc_v2", ctypes.byref(address), size)
        call_driver("cuMemcpyDtoH_v2", ctypes.byref(word), address, size)
        call_driver("cuMemFree_v2", address)


@functools.cache
def end_set_up():
    with primary_context():
        call_driver("cuCtxSynchronize")
    wait_for_turn("set")


def time_phase(step, warm_up, timed, sizes, repeats=1, average=statistics.median_high):
    """`step` waits for the GPU, and returns a number that depends on all of its work.

    It does that work `repeats` times. `sizes` gives byte counts by name, once the steps have run:
    `used` is the most that is live at once and read in every step, and `constant` is the part of
    that which no step writes.
    """
    end_set_up()
    warm_up = int(os.environ.get("WARM_UP_STEPS", warm_up))
    values, times = [], []
    for _ in range(warm_up + int(os.environ.get("TIMED_STEPS", timed))):
        start = time.perf_counter()
        values.append(step())
        times.append((time.perf_counter() - start) * 1e3 / repeats)
    print("ms", average(times[warm_up:]))
    print("times", *(f"{ms:.2f}" for ms in times))
    print("repeats", repeats)
    print("values", *map(repr, values))
    for name, size in sizes().items():
        print(name, size)
    while action := {"step\n": step, "copy\n": copy_a_word}.get(next_order("idle")):
        action()
