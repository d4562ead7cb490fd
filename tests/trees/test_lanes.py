import os
import subprocess
import sys

FIT_AND_HASH = """
import hashlib, numpy as np, bagwise
rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 5)).round(2)
y = X[:, 0] * X[:, 1] + rng.normal(size=3000)
X[rng.random(X.shape) < 0.1] = np.nan
for model, target in ((bagwise.RandomForestRegressor, y), (bagwise.RandomForestClassifier, y // 1)):
    for depth in (None, 4):
        forest = model(5, max_depth=depth, min_samples_leaf=2, random_state=0)
        votes = forest.fit(X, target).votes(X)
        print(hashlib.sha256(b"".join(field.tobytes() for field in votes)).hexdigest())
"""


def test_a_processor_without_wide_vectors_gives_the_same_bytes():
    native, plain = (
        subprocess.run(
            [sys.executable, "-c", FIT_AND_HASH],
            env=os.environ | cpu,
            capture_output=True,
            check=True,
        ).stdout
        for cpu in ({}, {"NUMBA_CPU_NAME": "generic"})
    )
    assert len(native.split()) == 4
    assert native == plain
