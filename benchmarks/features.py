"""Benchmarks of single features: `features.py [NAME ...]`. Run it in the peers' environment."""

import os
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import sklearn.ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from tables import TABLES, classes, friedman, public

import bagwise

THREADS = 2


def interleaved(
    works: dict[str, Callable[[], Any]], rounds: int = 3
) -> dict[str, tuple[float, Any]]:
    """Each work's median seconds and last result."""
    times, results = {name: [] for name in works}, {}
    for _ in range(rounds):
        for name, work in works.items():
            started = time.perf_counter()
            results[name] = work()
            times[name].append(time.perf_counter() - started)
    return {name: (float(np.median(times[name])), results[name]) for name in works}


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """For peers: level codes, with medians in the gaps."""
    X = X.apply(lambda column: column if column.dtype.kind in "if" else pd.factorize(column)[0])
    return X.fillna(X.median()).to_numpy(float)


def california() -> list:
    X, y = public("california_housing", "median_house_value")
    return train_test_split(as_numbers(X), y, random_state=0)


def one_row() -> None:
    """scikit-learn's time to predict one row of an array over ours, both on one thread."""
    for name, (make, trees) in TABLES.items():
        frame, y = make()
        X, n_train, classify = as_numbers(frame), len(y) * 4 // 5, y.dtype.kind != "f"
        works = {}
        for module in (bagwise, sklearn.ensemble):
            kind = module.RandomForestClassifier if classify else module.RandomForestRegressor
            model = kind(trees, max_features="sqrt" if classify else 1 / 3, n_jobs=THREADS)
            model.fit(X[:n_train], y[:n_train]).set_params(n_jobs=1)
            rows = X[n_train : n_train + 50, None].copy()
            works[module.__name__] = lambda m=model, rows=rows: [m.predict(row) for row in rows]
        (ours, _), (theirs, _) = interleaved(works, 5).values()
        print(f"| {name} | {theirs / ours:.0f} | {ours / 50 * 1e6:.0f} microseconds |")


def learners() -> None:
    """Fit and predict with 20 bagged learners."""
    print("| Learner | Rows | bagwise | scikit-learn |")
    for learner, sizes in (
        (LogisticRegression(), (1_000, 100_000)),
        (GaussianNB(), (1_000, 100_000)),
        (KNeighborsClassifier(), (1_000, 20_000)),
        (SVC(), (1_000, 6_000)),
        (MLPClassifier(32, max_iter=20), (1_000, 10_000)),
    ):
        for size in sizes:
            frame, y = classes(size, 20, 10)
            X, X_test, y, y_test = train_test_split(frame.to_numpy(), y, random_state=0)
            found = interleaved(
                {
                    module.__name__: lambda m=module, a=(learner, X, y, X_test, y_test): (
                        1
                        - m.BaggingClassifier(a[0], 20, n_jobs=THREADS, random_state=0)
                        .fit(*a[1:3])
                        .score(*a[3:])
                    )
                    for module in (bagwise, sklearn.ensemble)
                }
            )
            cells = " | ".join(f"{seconds:.2f} ({error:.3f})" for seconds, error in found.values())
            print(f"| {type(learner).__name__} | {size:,} | {cells} |")


def tuning() -> None:
    """A 3 x 3 grid for 100 trees: OOB search against 5-fold GridSearchCV on scikit-learn."""
    grid = {"max_features": [1, 3, 6], "min_samples_leaf": [1, 5, 20]}
    frame, y = friedman(1_000, 10)
    small = train_test_split(frame.to_numpy(), y, random_state=0)
    for name, (X, X_test, y, y_test) in (("friedman", small), ("california_housing", california())):
        ours = bagwise.RandomForestRegressor(random_state=0, n_jobs=THREADS)
        theirs = GridSearchCV(
            sklearn.ensemble.RandomForestRegressor(random_state=0), grid, n_jobs=THREADS
        )
        works = {
            "oob_search": lambda m=ours, X=X, y=y: bagwise.oob_search(m, grid, X, y).best_model,
            "GridSearchCV": lambda m=theirs, X=X, y=y: m.fit(X, y),
        }
        for method, (seconds, model) in interleaved(works, 1).items():
            error = 1 - model.score(X_test, y_test)
            print(f"| {name} | {len(y):,} | {method} | {seconds:.2f} | {error:.3f} |")


def intervals() -> None:
    """90% intervals from 200 trees: fit, calibrate and predict."""
    from mapie.regression import JackknifeAfterBootstrapRegressor, SplitConformalRegressor
    from quantile_forest import RandomForestQuantileRegressor
    from sklearn.tree import DecisionTreeRegressor

    X, X_test, y, y_test = california()
    params = {"max_features": 3, "n_jobs": THREADS, "random_state": 0}

    def ours() -> np.ndarray:
        model = bagwise.RandomForestRegressor(200, oob_score=True, **params)
        return model.fit(X, y).predict_interval(X_test)

    def split() -> np.ndarray:
        fit, calibrate, y_fit, y_calibrate = train_test_split(X, y, random_state=0)
        model = SplitConformalRegressor(
            sklearn.ensemble.RandomForestRegressor(200, **params), prefit=False
        )
        return (
            model.fit(fit, y_fit)
            .conformalize(calibrate, y_calibrate)
            .predict_interval(X_test)[1][..., 0]
        )

    def jackknife() -> np.ndarray:
        tree = DecisionTreeRegressor(max_features=3)
        model = JackknifeAfterBootstrapRegressor(
            tree, resampling=200, n_jobs=THREADS, random_state=0
        )
        return model.fit_conformalize(X, y).predict_interval(X_test)[1][..., 0]

    def quantiles() -> np.ndarray:
        return RandomForestQuantileRegressor(200, **params).fit(X, y).predict(X_test, [0.05, 0.95])

    works = {
        "bagwise": ours,
        "MAPIE, split": split,
        "MAPIE, jackknife+": jackknife,
        "quantile-forest": quantiles,
    }
    for name, (seconds, (lower, upper)) in interleaved(
        {k: lambda w=w: w().T for k, w in works.items()}, 1
    ).items():
        covered = np.mean((lower <= y_test) & (y_test <= upper))
        print(f"| {name} | {covered:.3f} | {np.mean(upper - lower):,.0f} | {seconds:.1f} |")


def small_tables() -> None:
    """Test error of 100 trees over 100 random 90/10 splits, with the paired standard error."""
    for name in ("sonar", "votes", "soybean"):
        X, y = public(name, "Class")
        X = X.astype("str") if name == "soybean" else X
        one_hot, errors = pd.get_dummies(X, dummy_na=name != "sonar").to_numpy(float), []
        for seed, (train, test) in enumerate(
            ShuffleSplit(100, test_size=0.1, random_state=0).split(X)
        ):
            ours = bagwise.RandomForestClassifier(random_state=seed).fit(X.iloc[train], y[train])
            theirs = sklearn.ensemble.RandomForestClassifier(random_state=seed).fit(
                one_hot[train], y[train]
            )
            errors.append(
                [1 - ours.score(X.iloc[test], y[test]), 1 - theirs.score(one_hot[test], y[test])]
            )
        (first, second), gaps = np.mean(errors, axis=0), np.subtract(*np.transpose(errors))
        gap = f"{gaps.mean():+.3f} ± {gaps.std(ddof=1) / 10:.3f}"
        print(f"| {name} | {first:.3f} | {second:.3f} | {gap} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"  # in worker processes
    bagwise.RandomForestRegressor(30, oob_score=True).fit(*friedman(100, 5))  # loads compiled code
    for name in sys.argv[1:] or ("one_row", "learners", "tuning", "intervals", "small_tables"):
        print(f"\n{globals()[name].__doc__}")
        globals()[name]()
