"""The lines that the runner reads from a case."""

import hashlib

import numpy as np


def print_digest(*arrays):
    digest = hashlib.sha256()
    for array in arrays:
        values = np.ascontiguousarray(array)
        # Two runs that both gave NaN, or both gave nothing, would agree and show nothing.
        assert np.isfinite(values).all()
        assert values.any()
        digest.update(values.tobytes())
    print("digest", digest.hexdigest()[:32])


def print_footprint(size):
    print("footprint", size)
