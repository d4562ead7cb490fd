"""Set rows aside for testing. Each function returns the training and the test positions."""

import numpy as np
import pandas as pd


def random_rows(
    n: int, fraction: float, groups: np.ndarray | None, classes: pd.Series | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whole groups at random, the same share of each class, and never all of a class."""
    unit = np.arange(n) if groups is None else pd.factorize(groups)[0]
    sizes = np.bincount(unit)
    strata = np.zeros(len(sizes), int)
    if classes is not None:
        strata = pd.factorize(classes)[0][np.unique(unit, return_index=True)[1]]
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    tested = np.zeros(len(sizes), bool)
    owed = 0.0  # rounding carries over, so that many small classes still add up
    for units in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
        owed += fraction * sizes[units].sum()
        middles = np.cumsum(sizes[units]) - sizes[units] / 2
        chosen = units[:-1][middles[:-1] < owed]
        tested[chosen] = True
        owed -= sizes[chosen].sum()
    return np.flatnonzero(~tested[unit]), np.flatnonzero(tested[unit])


def last_rows(
    n: int, fraction: float, groups: np.ndarray | None = None, times: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The latest of rows in time order, cut between two times.

    A late row whose group also has training rows is in neither part.
    """
    cut = n - round(n * fraction)
    if times is not None and len(changes := np.flatnonzero(np.diff(times)) + 1):
        cut = changes[np.abs(changes - cut).argmin()]
    train, test = np.arange(cut), np.arange(cut, n)
    return train, test if groups is None else test[~np.isin(groups[test], groups[train])]
