import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from bagwise import BagwiseError, RandomForestClassifier, RandomForestRegressor, oob_importance


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        (RandomForestRegressor(), (50_000_001, 1), "50,000,001 rows is over the limit"),
        (RandomForestRegressor(), (2, 100_001), "100,001 columns is over the limit"),
        (RandomForestRegressor(100_001), (2, 1), "100,001 members is over the limit"),
        (RandomForestClassifier(), (1001, 1), "1,001 classes.*use a regressor"),
    ],
)
def test_sizes_past_the_limits_are_refused(model, shape, message):
    with pytest.raises(BagwiseError, match=message):
        model.fit(np.zeros(shape), np.arange(min(shape[0], 1001)))


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (RandomForestRegressor(), 1e307, "Use other units"),
        (RandomForestRegressor(), -1e61, "Use other units"),
        (RandomForestRegressor(), 1e-200, "Use other units"),
        (RandomForestRegressor(max_samples=1e19), 1, "Lower max_samples"),
        (RandomForestClassifier(class_weight={0: np.inf}), 1, "a finite weight"),
    ],
)
def test_magnitudes_that_would_overflow_are_refused(model, scale, message):
    with pytest.raises(BagwiseError, match=message):
        model.fit(np.eye(4), np.arange(4) * scale)


@pytest.mark.parametrize("scale", [2.0**-199, 2.0**194])
def test_targets_just_within_the_limits_give_the_same_results(scale):
    X, y = make_friedman1(200, random_state=0)
    model = RandomForestRegressor(20, oob_prune=True, random_state=0)
    expected = oob_importance(model.fit(X, y), X, y)
    found = oob_importance(model.fit(X, y * scale), X, y * scale)
    np.testing.assert_allclose(found / [scale**2, scale**2, 1, 1], expected)


def test_huge_class_weights_count_only_by_their_ratio():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    bags = [
        RandomForestClassifier(2, class_weight={0: top, 1: top / 2}, random_state=0)
        .fit(X, y)
        .estimators_samples_
        for top in (1, 1e308)
    ]
    np.testing.assert_array_equal(*bags)


UNDER_A_CAP = """
import resource, sys, numpy as np, psutil, bagwise
X = np.random.default_rng(0).random((50_000, 2))
model = bagwise.RandomForestRegressor(2).fit(X, X[:, 0])
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    model.set_params(n_estimators=3000).fit(X, X[:, 0])
except bagwise.BagwiseError as error:
    print(error)
    share = float(str(error).split("max_samples=")[1].split()[0])
    print(len(model.set_params(max_samples=share).fit(X, X[:, 0]).committee_), "fitted")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_forest_too_large_for_memory_is_refused_with_params_that_fit():
    result = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert re.search(r"3,000 members would need about 4\.\d GiB", result.stdout), result.stderr
    assert "3000 fitted" in result.stdout, result.stderr
