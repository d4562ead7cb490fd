import numpy as np
import pandas as pd
import pytest

from bagwise import BagwiseError
from bagwise.pipeline import importance, paths


def test_every_model_ranks_the_inputs_and_traces_the_top_ones(study):
    explanation = study.write(study.table(500), importance={"dependence": 2}).explain()
    assert [model.refits for model in explanation.models.values()] == [10, 0]
    assert all(model.importance["column"][0] == "signal" for model in explanation.models.values())
    signal, kind = explanation.models["forest"].dependence
    assert np.polyfit(signal.values, np.ravel(signal.mean), 1)[0] == pytest.approx(2, abs=0.4)
    assert kind.values[np.argmax(kind.mean)] == "red"
    assert pd.read_csv(paths.IMPORTANCE / "forest.csv")["column"][0] == "signal"
    assert explanation.correlated == []


def test_twins_are_found_and_matter_more_together_than_apart(study):
    table = study.table(400).assign(twin=lambda rows: -np.exp(rows["signal"]))
    explanation = study.write(table, importance={"groups": {"both": ["signal", "twin"]}}).explain()
    forest = explanation.models["forest"]
    assert forest.groups["column"] == ["both"]
    assert forest.groups["permutation"][0] > 1.3 * max(forest.importance["permutation"])
    (pair,) = explanation.correlated
    assert ({pair.first, pair.second}, pair.grouped) == ({"signal", "twin"}, True)
    assert pair.correlation == pytest.approx(-1)


def test_correlations_equal_those_of_pandas_with_gaps_ties_and_constants():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(importance.SCREEN_ROWS, 1)) + rng.normal(size=(1, 6))
    values = (values + rng.normal(size=values.shape)).round(1)
    values[rng.random(values.shape) < [0, 0, 0.3, 0.9, 0.998, 0]] = np.nan
    ranks = pd.DataFrame(values).assign(constant=1.0, empty=np.nan).rank()
    expected = ranks.corr(min_periods=importance.MIN_SHARED)
    np.testing.assert_allclose(importance._correlations(ranks.to_numpy()), expected)


def test_a_column_made_from_the_target_stands_out_alone(study):
    table = study.table(400)
    table = table.assign(score=table["y"], y=np.where(table["y"] > 0, "high", "low"))
    leak, *others = study.write(table).explain().single_columns
    assert (leak.column, leak.error < 0.02) == ("score", True)
    assert min(other.error for other in others) > 0.07


def test_a_name_like_a_formula_stays_text_in_the_csv(study):
    explanation = study.write(study.table().rename(columns={"signal": "=1+1"})).explain()
    assert explanation.models["forest"].importance["column"][0] == "=1+1"
    assert pd.read_csv(paths.IMPORTANCE / "forest.csv")["column"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"groups": {"g": ["signl"]}}, "importance.groups.g names 'signl'.*mean 'signal'"),
        ({"groups": {"noise": ["signal"]}}, "an input has that name"),
        ({"loss": "zero_one"}, "is for classes"),
    ],
)
def test_params_that_do_not_suit_the_table_are_refused(study, keys, message):
    with pytest.raises(BagwiseError, match=message):
        study.write(study.table(), importance=keys).explain()
