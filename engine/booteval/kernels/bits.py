"""Random numbers inside kernels, as a function of a counter. NumPy's generators cost a call for each."""

import numpy as np

from booteval.kernels.compiler import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def start_counter(rng: np.random.Generator) -> np.uint64:
    """A random place in the one stream of 2⁶⁴ numbers."""
    return np.uint64(rng.bit_generator.random_raw())


@kernel
def random_bits(counter: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014), whose outputs do not wait for each other."""
    z = counter * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def uniform(counter: np.uint64) -> float:
    """Strictly between 0 and 1."""
    return (float(np.int64(random_bits(counter) >> np.uint64(11))) + 0.5) / 2.0**53
