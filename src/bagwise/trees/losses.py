"""Score single answers, as tally.py describes them."""

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at, either


@inlined
def top_class(shares: Pointer, n_classes: int) -> int:
    top, highest = 0, shares[0]
    for k in range(1, n_classes):
        top = either(shares[k] > highest, k, top)
        highest = shares[k] if shares[k] > highest else highest
    return top


@inlined
def squared_norm(shares: Pointer, n_classes: int) -> float:
    norm = 0.0
    for k in range(n_classes):
        norm += shares[k] * shares[k]
    return norm


@inlined
def brier(norm: float, true_share: float) -> float:
    """Squared error summed over classes, from the shares' squared norm."""
    return norm - 2 * true_share + 1


@inlined
def _loss(answer: float, shares: np.ndarray, truth: float, zero_one: bool) -> float:
    n_classes = shares.shape[1]
    if not n_classes:
        return (answer - truth) * (answer - truth)
    if answer >= 0:
        return (answer != truth) * (1.0 if zero_one else 2.0)
    mixed = at(shares, (-1 - int(answer)) * n_classes)
    if zero_one:
        return 1.0 * (top_class(mixed, n_classes) != truth)
    return brier(squared_norm(mixed, n_classes), mixed[int(truth)])


@kernel
def _score(
    answers: np.ndarray, shares: np.ndarray, truth: np.ndarray, zero_one: bool, out: np.ndarray
) -> None:
    for i in range(len(answers)):
        out[i] = _loss(answers[i], shares, truth[i], zero_one)


def losses(
    answers: np.ndarray, shares: np.ndarray, truth: np.ndarray, zero_one: bool
) -> np.ndarray:
    """Each answer's squared error; for classes, summed over them (Brier) unless `zero_one`."""
    out = np.empty(len(answers))
    _score(answers, shares, truth, zero_one, out)
    return out


@kernel
def add_rises(
    swaps: tuple, truth: np.ndarray, before: np.ndarray, zero_one: bool, rises: np.ndarray
) -> None:
    """Add to each swap's group how far its loss exceeds the first loss at its position.

    `before` keeps those first losses, and starts as -inf.
    """
    groups, positions, answers, shares = swaps
    for i in range(len(answers)):
        loss = _loss(answers[i], shares, truth[positions[i]], zero_one)
        if before[positions[i]] != -np.inf:
            rises[groups[i]] += loss - before[positions[i]]
        else:
            before[positions[i]] = loss
