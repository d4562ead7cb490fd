import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

from bagwise.trees.ranks import blank_ranks, rank_columns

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


@given(tables, st.sampled_from("CF"))
def test_ranks_are_dense_with_gaps_at_zero(X, layout):
    ranks, n_ranks = blank_ranks(*X.shape), np.empty(X.shape[1], np.intp)
    rank_columns(np.asarray(X, order=layout), 0, ranks, n_ranks)
    expected = np.nan_to_num(rankdata(X, "dense", axis=0, nan_policy="omit")).T
    np.testing.assert_array_equal(ranks, expected)
    np.testing.assert_array_equal(n_ranks, expected.max(axis=1))
