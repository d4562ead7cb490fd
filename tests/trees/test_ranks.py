import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

from bagwise.trees.ranks import Ranked, rank_columns

cells = st.sampled_from(
    [
        st.floats(allow_infinity=False),
        st.integers(-5000, 5000).map(float),
        st.sampled_from([0.0, -0.0, 1.0, np.nan]),
        st.sampled_from([1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52, 5e-324, 0.0, np.nan]),
    ]
)
tables = cells.flatmap(
    lambda cell: arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=cell)
)


def check_ranks(X):
    n_codes = np.zeros(X.shape[1], np.intp)
    ranked = Ranked.blank(len(X), n_codes)
    rows = np.random.default_rng(0).permutation(len(X)).astype(np.int32)
    rank_columns(X, rows, n_codes, slice(0, X.shape[1]), ranked)
    expected = np.nan_to_num(rankdata(X[rows], "dense", axis=0, nan_policy="omit")).astype(int)
    n_bytes, sent = ranked.ranks.shape[2], pickle.loads(pickle.dumps(ranked)).ranks
    words = np.ndarray(X.shape, "<u4", sent, strides=sent.strides[:2])  # refused if it overruns
    np.testing.assert_array_equal(words & 256**n_bytes - 1, expected)
    np.testing.assert_array_equal(ranked.n_ranks, expected.max(axis=0))
    for ranks, bins in zip(expected.T, ranked.bins, strict=True):
        assert (np.diff(bins[ranks.argsort()].astype(int)) >= 0).all()
        assert ((bins == 0) == (ranks == 0)).all()
        assert bins.max() == min(ranks.max(), 255)
        assert (bins == ranks).all() or ranks.max() > 255


@given(tables, st.sampled_from("CF"))
def test_ranks_are_dense_with_gaps_at_zero(X, layout):
    check_ranks(np.asarray(X, order=layout))


def test_long_columns_whose_values_share_their_top_bits():
    steps = np.random.default_rng(0).normal(size=(20_000, 1))
    for offset in (0, 1e6, 1e9, -1e12):
        check_ranks(steps + offset)


@pytest.mark.parametrize("n_rows", [255, 256, 65_535, 65_536])
def test_the_highest_rank_fits_in_its_bytes(n_rows):
    check_ranks(np.random.default_rng(0).normal(size=(n_rows, 3)))
