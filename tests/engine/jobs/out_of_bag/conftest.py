import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On matrices this small, BLAS's threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def binary(rng):
    """80 rows in which the first two of four features matter."""
    x = rng.standard_normal((80, 4))
    return x, (2 * x[:, 0] - x[:, 1] + rng.logistic(size=80) > 0).astype(int)


@pytest.fixture
def three_classes(rng):
    y = np.arange(90) % 3
    return rng.standard_normal((90, 4)) + 1.5 * np.eye(4)[y], y


@pytest.fixture
def regression(rng):
    x = rng.standard_normal((70, 4))
    return x, 5 + 2 * x[:, 0] - x[:, 1] + rng.standard_normal(70)


@pytest.fixture
def draw(rng):
    """Resamples as row numbers."""
    return lambda rows, count=12: np.sort(rng.integers(rows, size=(count, rows)), axis=1)
