import numpy as np

from booteval.tables.ids import all_differ, one_to_one


def test_hashes_that_crowd_one_slot_are_still_told_apart():
    rng = np.random.default_rng(0)
    hashes = rng.permutation(300).astype(np.uint64) << np.uint64(40) | np.uint64(
        1023
    )  # the last slot, so they wrap
    places = rng.permutation(300)[:200]
    assert all_differ(hashes)
    assert one_to_one(np.append(hashes[places], np.uint64(1023 + 2**60)), hashes).tolist() == [*places, -1]
    repeated = np.append(hashes, hashes[7])
    assert not all_differ(repeated)
    assert one_to_one(hashes, repeated) is None
    assert one_to_one(repeated, hashes) is None
