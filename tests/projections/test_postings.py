"""Looking up many keys by their values must find what a plain search does."""

import numpy as np
import pytest

from ebbtide.projections.search.postings import Postings


@pytest.mark.parametrize(("size", "highest"), [(100, 2**64), (60_000, 2**64), (60_000, 2**40)])
def test_it_holds_the_keys_that_were_added_however_they_are_spread(size, highest):
    chance, postings = np.random.default_rng(size), Postings()
    held = chance.integers(0, highest, size, np.uint64)
    postings.add(held, np.arange(size))
    ends = np.array([0, 2**64 - 1], np.uint64)
    asked = np.concatenate((held, held[:500] + np.uint64(1), chance.integers(0, 2**64, 500, np.uint64), ends))
    assert (postings.may_hold(asked) == np.isin(asked, held)).all()
