import numpy as np
import pandas as pd
import pytest

import bagwise
from bagwise import BagwiseError
from bagwise.pipeline import paths, prepare, training

OPTIONS = {
    "tree": {"max_depth": 6},
    "linear": {"alpha": 0.5},
    "logistic": {"alpha": 0.5},
    "naive_bayes": {"var_smoothing": 0.05},
    "svm": {"C": 2.0},
    "knn": {"n_neighbors": 7},
    "neural_network": {"learning_rate_init": 0.03, "max_iter": 30},
}


def trained(name):
    return bagwise.load(paths.model_file(name))


def in_time_order(table):
    return table.assign(day=pd.date_range("2020-01-01", periods=len(table)))


@pytest.mark.parametrize("classes", [0, 3])
def test_every_learner_beats_the_baseline_on_text_gaps_and_a_rare_class(study, classes):
    table = study.table(classes=classes)
    if classes:
        table["y"] = table["y"].astype(str).mask(table.index < 2, "rare")
    names = [name for name in OPTIONS if classes or name not in ("logistic", "naive_bayes")]
    models = {}
    for name in names:
        keys = {"learner": name} | OPTIONS[name]
        models[name] = {"method": "bagging", "n_estimators": 6} | keys
        models[f"one-{name}"] = {"method": "single"} | keys
    evaluation = study.write(table, models=models, train={"folds": 2}).evaluate()
    assert [name for name, model in evaluation.models.items() if model.gain.lower < 0.1] == []
    assert trained("svm").estimator.C == 2.0
    assert trained("one-knn").estimator.n_neighbors == 7


def test_the_stage_fits_the_model_that_the_library_would(study):
    keys = {
        "n_estimators": 12,
        "max_features": 2,
        "min_samples_leaf": 3,
        "bootstrap": False,
        "max_samples": 0.6,
        "voting": "hard",
        "class_weight": "balanced",
        "stratify": True,
        "oob_prune": True,
        "oob_weighting": True,
    }
    study.write(study.table(classes=3), seed=5, models={"m": {"method": "forest"} | keys})
    study.run("prepare", "bootstrap-train")
    data = prepare.load()
    expected = bagwise.RandomForestClassifier(**keys, random_state=5).fit(data.X, data.y)
    assert np.array_equal(trained("m").predict_proba(data.X), expected.predict_proba(data.X))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learner": "naive_bayes"}, "predicts classes"),
        ({"voting": "hard"}, "`voting` applies to classes"),
        ({"criterion": ["squared_error", "gini"]}, "`criterion: gini` does not apply"),
        ({"learner": "knn", "n_neighbors": 999}, "n_neighbors"),
        ({"bootstrap": False, "max_samples": 999}, "max_samples"),
    ],
)
def test_params_that_do_not_suit_the_data_name_their_model(study, keys, message):
    study.write(study.table(), models={"odd": {"method": "bagging"} | keys})
    with pytest.raises(BagwiseError, match=f"models.odd: .*{message}"):
        study.run("prepare", "bootstrap-train")


@pytest.mark.parametrize("method", ["single", "bagging", "forest"])
def test_a_list_is_searched_and_the_winner_is_the_model_kept(study, method):
    keys = {"method": method} | ({} if method == "single" else {"n_estimators": 20})
    grid = {"max_depth": [1, None], "min_samples_leaf": [60, 5]}
    winner = {"max_depth": None, "min_samples_leaf": 5}
    study.write(study.table(), models={"tuned": keys | grid, "fixed": keys | winner})
    tuned, fixed = study.evaluate().models.values()
    assert tuned.tuning.chosen == winner
    candidates = pd.DataFrame(tuned.tuning.candidates)
    assert len(candidates) == 4
    assert candidates.loc[candidates["loss"].idxmin(), "error"] == pytest.approx(
        fixed.headline.error.value
    )
    assert tuned.headline == fixed.headline


def test_no_label_of_the_last_fifth_reaches_its_votes(study):
    table = in_time_order(study.table())
    scrambled = table.assign(y=table["y"].mask(table.index >= 160, 50 * table["noise"].fillna(0)))
    searched = {"min_samples_leaf": [2, 50]}
    models = {
        "tree": {"method": "single"} | searched,
        "forest": {"method": "forest", "n_estimators": 15} | searched,
    }
    votes = []
    for each in (table, scrambled):
        study.write(each, models=models, train={"folds": 3}).run("prepare", "bootstrap-train")
        votes.append([training.load_votes(name, "last_fifth").mean[160:] for name in models])
    assert np.array_equal(*votes)


def test_blocks_need_time_order_and_reach_bags_and_folds(study):
    blocks = {"block_size": 20, "block_gap": 2}
    with pytest.raises(BagwiseError, match=r"train\.block_size needs rows in time order"):
        study.write(study.table(), train=blocks).evaluate()
    table = in_time_order(study.table())
    table["y"] = np.random.default_rng(0).normal(size=10).repeat(20) + table["y"] / 100
    data = {"forecast": False}
    row_wise = study.write(table, data=data).evaluate().models
    blocked = study.write(table, data=data, train=blocks).evaluate().models
    for name in ("tree", "forest"):
        assert row_wise[name].headline.error.value < 0.5
        assert blocked[name].headline.error.value > 0.9


def test_auto_stops_when_the_members_are_enough(study):
    auto = {"method": "forest", "n_estimators": "auto"}
    models = {"loose": auto | {"tol": 0.05}, "capped": auto | {"tol": 1e-4, "max_estimators": 150}}
    loose, capped = study.write(study.table(), models=models).evaluate().models.values()
    assert loose.members < capped.members == 150
    assert loose.ensemble.sufficiency.enough
    assert not capped.ensemble.sufficiency.enough


def test_a_warning_shared_by_the_members_is_printed_once(study, capfd):
    network = {"method": "bagging", "learner": "neural_network", "n_estimators": 3, "max_iter": 2}
    study.write(study.table(), models={"net": network}).run("prepare", "bootstrap-train")
    assert "".join(capfd.readouterr()).count("Maximum iterations") == 1
