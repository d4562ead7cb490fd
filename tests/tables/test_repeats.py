import numpy as np
import pandas as pd
import pytest

from bagwise.tables.repeats import find_repeats


def repeats(table):
    return find_repeats(list(np.asarray(table, float).T))


def test_groups_are_exactly_the_equal_rows():
    table = np.random.default_rng(0).choice([0.0, -0.0, 1.0, 2.0, np.nan], (500, 4))
    found = repeats(table)
    truth = pd.DataFrame(table + 0.0).groupby([0, 1, 2, 3], dropna=False, sort=False).ngroup()
    assert found.groups.tolist() == truth.tolist()
    assert found.rows == 500 - truth.nunique()


@pytest.mark.parametrize("seed", range(5))
def test_copies_are_more_than_chance(seed):
    rng = np.random.default_rng(seed)
    measured = np.c_[rng.normal(size=300), rng.integers(0, 2, 300)]
    assert repeats(np.r_[measured, measured[:15]]).beyond_chance
    assert repeats(np.repeat(rng.integers(0, 8, (100, 5)), 10, axis=0)).beyond_chance


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("rows", "columns", "noise"), [(2000, 4, 9), (2000, 3, 0), (500, 16, 0.3), (5000, 8, 0.5)]
)
def test_independent_rows_of_discrete_columns_are_not(seed, rows, columns, noise):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(rows, 1)) + noise * rng.normal(size=(rows, columns))
    found = repeats(np.digitize(table, [-0.7, 0.7]))
    assert found.rows > 20
    assert not found.beyond_chance
