import os
import time
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_info, threadpool_limits

from bagwise import BaggingClassifier, BaggingRegressor, BagwiseError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CLASSIFIERS = [
    LogisticRegression(),
    GaussianNB(var_smoothing=0.01),
    SVC(),
    KNeighborsClassifier(),
    MLPClassifier(8, learning_rate_init=0.05, max_iter=30),
]


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=lambda learner: type(learner).__name__)
def test_classifiers_take_text_gaps_and_bags_that_lack_a_class(learner, mixed_table):
    X, y = mixed_table(BaggingClassifier)
    y[0] = "a"  # sorts first, and is in only some bags
    model = BaggingClassifier(learner, standardize=True, oob_score=True, random_state=0, n_jobs=1)
    model.fit(X, y)
    assert any(0 not in bag for bag in model.estimators_samples_)
    assert model.oob_score_ > 0.6  # the majority class has 0.36
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_bag_with_one_class_votes_for_it():
    X, y = np.arange(6.0)[:, None], np.array([1, 1, 1, 1, 1, 0])
    model = BaggingClassifier(SVC(), 30, oob_score=True, random_state=0).fit(X, y)
    assert model.oob_decision_function_[5].tolist() == [0, 1]


@pytest.mark.parametrize("learner", [LinearRegression(), KNeighborsRegressor(3)], ids=repr)
def test_the_prediction_is_the_mean_of_learners_fitted_to_the_bags(learner):
    X, y = make_friedman1(80, random_state=0)
    model = BaggingRegressor(learner, 5, random_state=0).fit(X, y)
    by_hand = [
        clone(learner).fit(X[bag], y[bag]).predict(X + 0.1) for bag in model.estimators_samples_
    ]
    np.testing.assert_allclose(model.predict(X + 0.1), np.mean(by_hand, axis=0))


def test_standardized_members_ignore_units(mixed_table):
    X, y = mixed_table(BaggingRegressor)
    model = BaggingRegressor(SVR(), standardize=True, oob_score=True, random_state=0)
    plain = model.fit(X, y).oob_score_
    assert plain > 0.8
    assert model.fit(X.assign(x=X["x"] * 1e-9), y * 1e6 + 1e12).oob_score_ == pytest.approx(
        plain, abs=1e-3
    )


def test_a_pipeline_sees_named_columns_and_only_its_own_bag(mixed_table):
    X, y = mixed_table(BaggingRegressor)
    X["id"] = np.arange(len(X)).astype(str)  # encoded from all rows, it would give the target away
    encoder = make_column_transformer((TargetEncoder(smooth=0), ["id", "kind"]))
    model = BaggingRegressor(
        make_pipeline(encoder, LinearRegression()), oob_score=True, random_state=0
    )
    assert model.fit(X, y).oob_score_ < 0.35
    assert model.estimators_[0][0].feature_names_in_.tolist() == X.columns.tolist()


@pytest.mark.parametrize("learner", [None, LinearRegression()])
def test_each_member_may_get_its_own_columns(learner):
    X = np.random.default_rng(0).normal(size=(400, 4))
    model = BaggingRegressor(learner, 200, max_features=1, random_state=0, n_jobs=1).fit(X, X[:, 0])
    low, high = model.predict([[-1, 0, 0, 0], [1, 0, 0, 0]])
    assert (high - low) / 2 == pytest.approx(1 / 4, abs=0.08)


def test_weights_that_a_learner_would_drop_are_refused():
    with pytest.raises(BagwiseError, match="doesn't support sample weights"):
        BaggingRegressor(KNeighborsRegressor(1)).fit(np.eye(3), [1, 2, 3], sample_weight=[1, 2, 1])


def test_processes_give_the_same_members_as_one_thread(mixed_table):
    X, y = mixed_table(BaggingClassifier)
    model = BaggingClassifier(CLASSIFIERS[-1], 4, standardize=True, random_state=0)
    one, two = (model.set_params(n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


class Witness(LogisticRegression):
    """Notes the process and the BLAS threads that it predicts with, and can be made to fail."""

    def predict_proba(self, X):
        self.seen_ = os.getpid(), {pool["num_threads"] for pool in threadpool_info()}
        with warnings.catch_warnings():
            warnings.simplefilter("error", UnicodeWarning)
            time.sleep(0.002)
        if getattr(self, "fails", False):
            raise ArithmeticError
        return super().predict_proba(X)


@pytest.mark.parametrize("n_jobs", [None, 2, 5])
def test_voting_on_threads_limits_blas_and_leaves_the_process_as_it_was(n_jobs, mixed_table):
    X, y = mixed_table(BaggingClassifier)
    model = BaggingClassifier(Witness(), 40, standardize=True, random_state=0, n_jobs=1).fit(X, y)
    expected = model.predict_proba(X)
    with threadpool_limits(2):
        before = threadpool_info(), list(warnings.filters)
        np.testing.assert_array_equal(model.set_params(n_jobs=n_jobs).predict_proba(X), expected)
        assert (threadpool_info(), warnings.filters) == before
        assert all(member.seen_ == (os.getpid(), {1}) for member in model.estimators_)
        model.estimators_[0].fails = True
        with pytest.raises(ArithmeticError):
            model.predict(X)
        time.sleep(0.5)  # the other threads finish their batches
        assert threadpool_info() == before[0]


def test_pipelines_vote_in_processes_as_on_one_thread(mixed_table):
    X, y = mixed_table(BaggingClassifier)
    X, calls = X.select_dtypes("number").fillna(0), []
    pipeline = make_pipeline(FunctionTransformer(lambda X: calls.append(1) or X), GaussianNB())
    model = BaggingClassifier(pipeline, 4, random_state=0, n_jobs=1).fit(X, y)
    expected = model.predict_proba(X)
    assert len(calls) == 8
    np.testing.assert_array_equal(model.set_params(n_jobs=2).predict_proba(X), expected)
    assert len(calls) == 8
