import numpy as np
from scipy.stats import chisquare

from bagwise.ensemble.bags import SHUFFLE, member_seeds
from bagwise.trees.chance import shuffle_each


def test_every_order_of_a_members_rows_is_equally_likely():
    rows = np.tile(np.arange(4), 6000)
    shuffle_each(member_seeds(0, 6000)[:, SHUFFLE].copy(), np.arange(6001) * 4, rows)
    orders, counts = np.unique(rows.reshape(-1, 4), axis=0, return_counts=True)
    assert len(orders) == 24
    assert (np.sort(orders) == np.arange(4)).all()
    assert chisquare(counts).pvalue > 0.001
