"""Names for the array types of the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[np.integer[Any]]
"""Places or codes, in whichever type of integer NumPy gives."""
Hashes = NDArray[np.uint64]
Bools = NDArray[np.bool_]
Counts = NDArray[Any]
"""`[units, resamples]`, C-ordered, uint8 or float64: how often each resample holds each unit."""
Reducer = Callable[[Counts], Floats]
"""Counts to `[groups, ..., resamples]`."""
