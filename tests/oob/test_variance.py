import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from bagwise import BagwiseError, RandomForestClassifier, RandomForestRegressor, variance_law


def over_independent_sets(model, n_train, label):
    """ρ and σ² from two members of each of many fits to fresh data."""
    X_new, pairs = make_friedman1(300, random_state=999)[0], []
    for seed in range(600):
        X, y = make_friedman1(n_train, noise=1, random_state=seed + 1)
        fit = clone(model).set_params(n_estimators=2, random_state=seed).fit(X, label(y))
        pairs.append([member.votes(X_new).mean for member in fit.estimators_])
    pairs = np.array(pairs) - np.mean(pairs, axis=0)
    return np.mean(pairs[:, 0] * pairs[:, 1]) / np.mean(pairs**2), np.mean((pairs**2).sum(axis=-1))


@pytest.mark.parametrize(
    ("kind", "label"),
    [(RandomForestRegressor, lambda y: y), (RandomForestClassifier, lambda y: y > 14)],
)
def test_rho_matches_independent_training_sets_and_is_lower_for_the_forest(kind, label):
    X, y = make_friedman1(750, noise=1, random_state=0)
    rhos = []
    for n_tries in (10, 3):
        model = kind(10, max_features=n_tries, random_state=0).fit(X, label(y))
        law = variance_law(model, X, label(y), repeats=40)
        rho, sigma2 = over_independent_sets(model, law.n_train, label)
        assert law.n_train == 300
        assert law.rho == pytest.approx(rho, abs=0.02)
        assert law.sigma2 == pytest.approx(sigma2, rel=0.1)
        np.testing.assert_allclose(law.curve["measured"], law.curve["law"], rtol=0.2)
        rhos.append(law.rho)
    assert rhos[1] < rhos[0]


def test_copies_of_rows_do_not_hide_variance_when_grouped():
    X, y = make_friedman1(400, noise=1, random_state=0)
    model, groups = RandomForestRegressor(5, random_state=0), np.repeat(np.arange(400), 5)
    plain = variance_law(model.fit(X, y), X, y)
    grouped = variance_law(
        model.fit(X[groups], y[groups], groups=groups), X[groups], y[groups], groups
    )
    assert grouped.sigma2 == pytest.approx(plain.sigma2, rel=0.1)


def test_mismatched_rows_and_impossible_sizes_are_refused():
    X, y = make_friedman1(60, random_state=0)
    model = RandomForestRegressor(5, random_state=0).fit(X, y)
    with pytest.raises(BagwiseError, match="60 rows and y has 40"):
        variance_law(model, X, y[20:])
    for options in ({"repeats": -1}, {"max_rows": 1}):
        with pytest.raises(BagwiseError, match="must be at least"):
            variance_law(model, X, y, **options)
