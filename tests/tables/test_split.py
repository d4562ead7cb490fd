import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from bagwise.tables.split import last_rows, random_rows


def test_each_class_gives_its_share_and_keeps_a_training_row():
    classes = pd.Series(["a"] * 900 + ["b"] * 99 + ["c"])
    train, test = random_rows(1000, 0.2, None, classes, seed=0)
    assert classes[test].value_counts().to_dict() == {"a": 180, "b": 20}
    assert sorted([*train, *test]) == list(range(1000))
    assert test.tolist() != random_rows(1000, 0.2, None, classes, seed=1)[1].tolist()


@given(st.lists(st.integers(0, 15), min_size=2, max_size=60), st.floats(0.05, 0.95))
def test_no_group_is_on_both_sides(labels, fraction):
    groups = np.array(labels)
    train, test = random_rows(len(groups), fraction, groups, None, seed=0)
    assert len(train) and len(train) + len(test) == len(groups)
    assert not set(groups[train]) & set(groups[test])
    train, test = last_rows(len(groups), fraction, groups)
    assert not set(groups[train]) & set(groups[test])
    assert train.max(initial=-1) < test.min(initial=len(groups))


def test_the_cut_in_time_does_not_divide_a_day():
    train, test = last_rows(20, 0.3, times=np.repeat(np.arange(4), 5))
    assert (train.tolist(), test.tolist()) == (list(range(15)), list(range(15, 20)))
