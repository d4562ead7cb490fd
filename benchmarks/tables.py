"""The benchmark's tables. Public ones come from the folder that BAGWISE_DATA names."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1

Table = tuple[pd.DataFrame, np.ndarray]  # a float target means regression


def public(name: str, target: str, drop: tuple[str, ...] = ()) -> Table:
    X = pd.read_csv(Path(os.environ["BAGWISE_DATA"], "tables", f"{name}.csv"))
    y = X.pop(target)
    is_quantity = y.dtype.kind == "f"
    return X.drop(columns=list(drop)), y.to_numpy() if is_quantity else pd.factorize(y)[0]


def classes(n_rows: int, n_columns: int, n_informative: int, n_classes: int = 2) -> Table:
    X, y = make_classification(
        n_rows, n_columns, n_informative=n_informative, n_classes=n_classes, random_state=0
    )
    return pd.DataFrame(X), y


def friedman(n_rows: int, n_columns: int) -> Table:
    X, y = make_friedman1(n_rows, n_columns, noise=1, random_state=0)
    return pd.DataFrame(X), y


def mostly_binary() -> Table:
    rng = np.random.default_rng(0)
    X = (rng.random((40_000, 100)) < rng.beta(1, 6, 100)).astype(float)
    X[:, :5] = rng.normal(size=(40_000, 5))
    score = X[:, 5:35] @ rng.normal(size=30) + X[:, 0] * X[:, 1] + rng.normal(size=40_000) / 2
    return pd.DataFrame(X), (score > np.median(score)).astype(int)


def heavy_tailed() -> Table:
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((40_000, 15))
    return pd.DataFrame(X), np.arcsinh(X[:, :5]).sum(axis=1) + rng.standard_t(3, 40_000)


def with_gaps() -> Table:
    X, y = classes(40_000, 20, 10)
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.3), y


def many_levels() -> Table:
    rng = np.random.default_rng(0)
    X, y = friedman(40_000, 8)
    for column, effect in enumerate((3, 1, 0, 0)):
        codes = rng.integers(1000, size=len(y))
        X[f"kind{column}"], y = codes.astype(str), y + effect * rng.normal(size=1000)[codes]
    return X, y


def counts() -> Table:
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.lognormal(size=40) * rng.lognormal(size=(30_000, 1))).astype(float)
    return pd.DataFrame(X), np.log1p(X[:, :8]) @ rng.normal(size=8) + rng.normal(size=30_000) / 2


def air_quality() -> Table:
    path = Path(os.environ["BAGWISE_DATA"], "studies", "PRSA_Data_Dongsi_20130301-20170228.csv")
    X = pd.read_csv(path).drop(columns=["No", "station"]).dropna(subset="PM2.5")
    return X.drop(columns="PM2.5"), X["PM2.5"].to_numpy(float)


def rare_class() -> Table:
    X, y = make_classification(60_000, 25, n_informative=9, weights=[0.98], random_state=0)
    return pd.DataFrame(np.exp(X / 2).round(2)), y


def sensors() -> Table:
    rng = np.random.default_rng(0)
    drifts = rng.normal(size=(25_000, 6)).cumsum(axis=0) / 50
    X = drifts @ rng.normal(size=(6, 36)) + rng.normal(size=(25_000, 36))
    y = np.sin(drifts[:, 0]) + drifts[:, 1] * (drifts[:, 2] > 0) + rng.normal(size=25_000) / 2
    return pd.DataFrame(X.round(1)), y


def survey() -> Table:
    rng = np.random.default_rng(0)
    views = rng.normal(size=(25_000, 4))
    X = pd.DataFrame((views @ rng.normal(size=(4, 20)) + rng.normal(size=(25_000, 20))).round())
    X = X.clip(-2, 2).mask(rng.random(X.shape) < 0.05)
    for column, n_levels in enumerate((3, 7, 12, 50)):
        codes = rng.integers(n_levels, size=len(X))
        X[f"kind{column}"] = codes.astype(str)
        views += rng.normal(size=(n_levels, 4))[codes] / 2
    return X, views.argmax(axis=1)


def claims() -> Table:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.gamma(2, size=(25_000, 12)).round(1))
    risk = X[0] / 4 - np.sqrt(X[1]) / 2 + (X[2] > X[3]) / 2
    for column, n_levels in enumerate((6, 150)):
        codes = rng.integers(n_levels, size=len(X))
        X[f"kind{column}"], risk = codes.astype(str), risk + rng.normal(size=n_levels)[codes] / 2
    return X, rng.poisson(np.exp(risk)) * rng.lognormal(sigma=0.5, size=len(X))


def pixels() -> Table:
    rng = np.random.default_rng(0)
    y, shapes = rng.integers(30, size=15_000), rng.normal(size=(30, 64))
    X = 16 / (1 + np.exp(-shapes[y] - 2 * rng.normal(size=(len(y), 64))))
    return pd.DataFrame(X.round()), y % 10


# name: (how to make it, trees). A fifth of the rows is held out.
TABLES: dict[str, tuple[Callable[[], Table], int]] = {
    "magic_gamma": (lambda: public("magic_gamma", "class"), 100),
    "letter": (lambda: public("letter", "lettr"), 100),
    "covertype_15k": (lambda: public("covertype_15k", "Cover_Type", ("Id",)), 100),
    "shuttle": (lambda: public("shuttle", "Class"), 100),
    "adult": (lambda: public("adult", "income"), 100),
    "california_housing": (lambda: public("california_housing", "median_house_value"), 100),
    "100k": (lambda: classes(125_000, 28, 14), 20),
    "tall": (lambda: classes(1_250_000, 16, 8), 10),
    "wide": (lambda: classes(1_250, 5_000, 20), 50),
    "tiny": (lambda: classes(375, 10, 5), 100),
    "mostly_binary": (mostly_binary, 50),
    "heavy_tailed": (heavy_tailed, 30),
    "30%_missing": (with_gaps, 30),
    "1000_levels": (many_levels, 30),
    "air_quality": (air_quality, 50),
    "counts": (counts, 30),
    "8_classes": (lambda: classes(30_000, 24, 12, 8), 30),
    "rare_class": (rare_class, 40),
    "sensors": (sensors, 30),
    "survey": (survey, 60),
    # Nothing was tuned on these two.
    "claims": (claims, 50),
    "pixels": (pixels, 50),
}


def write_table(name: str, folder: Path) -> dict:
    """Shuffle a table and write it as raw numbers, which both Python and R read quickly."""
    X, y = TABLES[name][0]()
    order = np.random.default_rng(0).permutation(len(y))
    text = [j for j, dtype in enumerate(X.dtypes) if dtype.kind not in "biuf"]
    for j in text:
        codes = pd.factorize(X.iloc[:, j], sort=True)[0]
        X.isetitem(j, np.where(codes < 0, np.nan, codes))
    np.column_stack([X.to_numpy(float), y])[order].tofile(folder / "table.f64")
    about = {
        "n_rows": len(y),
        "n_train": len(y) * 4 // 5,
        "n_columns": X.shape[1],
        "categories": text,
        "classify": y.dtype.kind != "f",
    }
    (folder / "table.json").write_text(json.dumps(about))
    return about
