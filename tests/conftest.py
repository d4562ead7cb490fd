import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """Estimators without a random_state, ours and scikit-learn's, draw from this generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which is not part of the repository."""
    if not os.environ.get("BAGWISE_DATA"):
        pytest.skip("set BAGWISE_DATA to the folder of public tables")
    return Path(os.environ["BAGWISE_DATA"]).resolve()


@pytest.fixture(scope="session")
def mixed_table():
    """make(estimator or its class) gives numbers, text and gaps, with a target of its task."""

    def make(kind, n_rows=240):
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(n_rows, 3)) * [1, 1000, 1], columns=["x", "big", "noise"])
        X["kind"] = rng.choice(list("abcd"), n_rows)
        y = X["x"] + X["big"] / 1000 + 2 * (X["kind"] == "b") + rng.normal(size=n_rows) / 4
        X = X.mask(rng.random(X.shape) < 0.03)
        if "Classifier" in str(kind):
            return X, np.array(["low", "mid", "high"])[np.digitize(y, [-0.3, 1.2])]
        return X, y.to_numpy()

    return make
