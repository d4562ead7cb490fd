import hashlib
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import bagwise
from bagwise import (
    BaggingClassifier,
    BaggingRegressor,
    BagwiseError,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwise.ensemble.archive import FORMAT, read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SAVED = Path(__file__).parent / "saved"
MODELS = [
    RandomForestRegressor(oob_prune=True, oob_weighting=True),
    RandomForestClassifier(max_depth=3, voting="hard", class_weight={"low": 2}),
    RandomForestClassifier(criterion="entropy"),
    BaggingRegressor(DecisionTreeRegressor(max_depth=4), block_size=5, block_gap=1),
    BaggingRegressor(LinearRegression(), standardize=True),
    BaggingRegressor(KNeighborsRegressor()),
    BaggingClassifier(LogisticRegression(), standardize=True),
    BaggingClassifier(GaussianNB()),
    BaggingClassifier(SVC()),
    BaggingClassifier(MLPClassifier(4, max_iter=3), oob_early_stopping=True),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_loaded_model_is_the_same_model_and_bytes_repeat(model, mixed_table, tmp_path):
    X, y = mixed_table(type(model))
    for n_jobs in (1, 2):
        model = clone(model).set_params(
            n_estimators=3, oob_score=True, random_state=0, n_jobs=n_jobs
        )
        bagwise.save(model.fit(X, y), tmp_path / f"{n_jobs}")
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    loaded = bagwise.load(tmp_path / "1")
    assert repr(loaded) == repr(model.set_params(n_jobs=None))
    assert loaded.oob_score_ == model.oob_score_
    for method in ("predict", "predict_proba", "predict_set", "predict_interval"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    for question in (bagwise.oob_curve, bagwise.oob_importance):
        pd.testing.assert_frame_equal(
            question(loaded, X, y), question(model, X, y), check_exact=True
        )


@pytest.mark.parametrize("labels", [[True, False], [-1, 7], [1.0, 2.0], ["是", "1"]])
def test_labels_keep_their_type(labels, tmp_path):
    model = RandomForestClassifier(1, bootstrap=False).fit([[0], [1]], labels)
    bagwise.save(model, tmp_path / "m")
    assert repr(bagwise.load(tmp_path / "m").predict([[0], [1]]).tolist()) == repr(labels)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", ["forest", "linear"])
def test_a_model_of_each_format_still_gives_its_predictions(name, version):
    expected = json.loads((SAVED / f"format-{version}.json").read_text())
    model, X = bagwise.load(SAVED / f"{name}-{version}.bagwise"), pd.DataFrame(expected["X"])
    method = model.predict_proba if name == "forest" else model.predict_interval
    np.testing.assert_allclose(method(X), expected[name], rtol=1e-12)


@pytest.fixture
def saved(mixed_table, tmp_path):
    X, y = mixed_table(RandomForestClassifier, 40)
    model = RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, y)
    bagwise.save(model, tmp_path / "model")
    return tmp_path / "model", X, model.predict_proba(X)


def test_damage_is_refused_or_harmless(saved):
    path, X, expected = saved
    whole, n_refused = path.read_bytes(), 0
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(BagwiseError, match="damaged"):
            bagwise.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            model = bagwise.load(path)
        except BagwiseError:
            n_refused += 1
        else:  # the byte was zip bookkeeping, such as a date
            np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert n_refused > len(whole) / 6


def test_an_entry_replaced_with_a_zip_tool_is_refused(saved):
    path = saved[0]
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data[::-1] if name == "shares" else data)
    with pytest.raises(BagwiseError, match="checksum"):
        bagwise.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rules", lambda rules: np.where(rules > 0, 8 * 9 + 1, 0)),
        ("rules", lambda rules: np.where(rules > 0, rules ^ 4, 0)),
        ("rules", lambda rules: rules | 1),
        ("rules", lambda rules: rules * 0),
        ("values", lambda values: values + 3),
        ("values", lambda values: values - 99),
        ("values", lambda values: values * np.nan),
        ("values", lambda values: values[:1]),
        ("node_starts", lambda starts: starts * 2),
        ("shares", lambda shares: shares[:, :2]),
        ("places", lambda places: places[:, :1]),
        ("weights", lambda weights: weights[:1]),
        ("draws", lambda draws: -draws),
    ],
)
@pytest.mark.parametrize("threaded_from", [0, 10**6])
def test_arrays_that_would_mislead_a_kernel_are_refused_despite_a_valid_checksum(
    name, change, saved, threaded_from, monkeypatch
):
    monkeypatch.setattr("bagwise.ensemble.tree_storage._NODES_WORTH_A_THREAD", threaded_from)
    bagwise.load(saved[0])
    manifest, arrays = read_archive(saved[0])
    write_archive(saved[0], manifest, arrays | {name: change(arrays[name])})
    with pytest.raises(BagwiseError, match="damaged"):
        bagwise.load(saved[0])


def test_a_regression_leaf_without_a_value_is_refused(tmp_path):
    path = tmp_path / "model"
    bagwise.save(RandomForestRegressor(1).fit([[0.0]], [1.0]), path)
    manifest, arrays = read_archive(path)
    write_archive(path, manifest, arrays | {"values": arrays["values"] * np.nan})
    with pytest.raises(BagwiseError, match="a node has no value"):
        bagwise.load(path)


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest, arrays = read_archive(saved[0])
    write_archive(saved[0], manifest | {"format": FORMAT + 1}, arrays)
    with pytest.raises(BagwiseError, match="Upgrade bagwise"):
        bagwise.load(saved[0])


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "m").write_bytes(pickle.dumps(RandomForestRegressor()))
    with pytest.raises(BagwiseError, match="not a bagwise model"):
        bagwise.load(tmp_path / "m")


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_other_types_load_only_when_named(tmp_path):
    bagwise.save(BaggingRegressor(Mean(), 2).fit(np.eye(3), [4, 4, 4]), tmp_path / "m")
    with pytest.raises(BagwiseError, match=r"trusted=.*Mean"):
        bagwise.load(tmp_path / "m")
    loaded = bagwise.load(tmp_path / "m", trusted=[f"{Mean.__module__}.Mean"])
    assert loaded.predict(np.eye(3)).tolist() == [4, 4, 4]


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    path, whole = saved[0], saved[0].read_bytes()

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        bagwise.save(RandomForestRegressor(1).fit(np.eye(2), [0, 1]), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [whole]


@pytest.mark.parametrize("chunk", [64, 800, 799])
def test_arrays_of_many_chunks_are_hashed_whole_and_in_order(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr("bagwise.ensemble.archive._CHUNK", chunk)
    path, numbers = tmp_path / "model", np.arange(100.0)
    write_archive(path, {}, {"numbers": numbers, "none": np.empty(0)})
    with zipfile.ZipFile(path) as archive:
        expected = hashlib.sha256(archive.read("manifest.json") + numbers.tobytes())
        assert archive.read("sha256").decode() == expected.hexdigest()
    np.testing.assert_array_equal(read_archive(path)[1]["numbers"], numbers)
