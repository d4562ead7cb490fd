from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from bagwise import BagwiseError, load
from bagwise.cli import main
from bagwise.pipeline import paths, predict, prepare, stored, training


def test_amounts_come_with_the_best_model_s_interval(study, tmp_path, capsys):
    table = study.table()
    best = study.write(table).evaluate().best
    new = table[:5].assign(prediction="mine", note="=1+1", code="007")
    new.loc[0, "kind"] = "violet"
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    main_returns("predict", "new.csv")

    out = pd.read_csv("new-predictions.csv", dtype={"code": str})
    model, X = load(paths.model_file(best)), prepare.load().X[:5].copy()
    X.loc[0, "kind"] = np.nan
    np.testing.assert_allclose(out.prediction, model.predict(X))
    np.testing.assert_allclose(out.iloc[:, -2:], model.predict_interval(X, level=0.9))
    assert out.loc[0, ["prediction_2", "note", "code"]].tolist() == ["mine", "'=1+1", "007"]
    assert "'kind' has 1 cell with a category not seen in training" in capsys.readouterr().out

    answers = predict.Predictor(model, prepare.load_recipe(), 0.9).predict(new[::-1])
    np.testing.assert_allclose(answers.loc[new.index], out[answers.columns])

    before = (tmp_path / "new.csv").read_bytes()
    for arguments, message in [
        ({"out": tmp_path / "new.csv"}, "would replace your data"),
        ({"out": paths.RAW / "table.csv"}, "would replace your data"),
        ({"model": "forrest"}, "The models are 'tree', 'forest'"),
        ({"settings": ["shet=1"]}, "shet"),
        ({"settings": ["sheet"]}, "KEY=VALUE"),
    ]:
        with pytest.raises(BagwiseError, match=message):
            predict.run(tmp_path / "new.csv", **arguments)
    assert (tmp_path / "new.csv").read_bytes() == before


def test_classes_come_with_shares_and_a_set_in_the_file_s_own_style(study, tmp_path):
    study.write(study.table(classes=3)).evaluate()
    new = tmp_path / "new.csv"
    new.write_text("signal;noise;kind\n1,234;;red\n-1,234;;blue\n")
    with pytest.raises(BagwiseError, match="--set decimal="):
        predict.run(new)
    main_returns("predict", "new.csv", "--model", "forest", "--set", "decimal=,", "--out", "o.csv")

    out = pd.read_csv("o.csv", sep=";", decimal=",")
    model = load(paths.model_file("forest"))
    X = pd.DataFrame({"signal": [1.234, -1.234], "noise": np.nan, "kind": ["red", "blue"]})
    assert out.prediction.tolist() == ["c", "a"]
    np.testing.assert_allclose(out[["share_a", "share_b", "share_c"]], model.predict_proba(X))
    sets = [" | ".join(model.classes_[row]) for row in model.predict_set(X, level=0.9)]
    assert out.prediction_set.tolist() == sets

    answers = predict.Predictor(model, prepare.load_recipe(), 0.9).predict(X)
    pd.testing.assert_frame_equal(answers, out.iloc[:, 3:])


def test_settings_are_written_as_for_init(study, tmp_path):
    study.write(study.table()).evaluate()
    new = tmp_path / "new.csv"
    new.write_text("signal,noise,kind\n-999,0.5,red\n,0.5,red\n")
    for setting in ("missing=-999", "data.missing=[-999, -1]", "missing={signal: [-999]}"):
        predict.run(new, settings=[setting])
        assert pd.read_csv("new-predictions.csv").prediction.nunique() == 1


def test_a_model_is_refused_once_the_rows_are_prepared_another_way(study, tmp_path):
    table, inputs = study.table().assign(z=lambda t: 1000 - t.y), {"columns": ["signal", "kind"]}
    study.write(table, data=inputs).evaluate()
    table.to_csv(new := tmp_path / "new.csv", index=False)
    study.write(table, data=inputs | {"target": "z"}).run("prepare")
    with pytest.raises(BagwiseError, match="older than the prepared data"):
        predict.run(new)
    study.run("bootstrap-train")
    predict.run(new)
    assert pd.read_csv("new-predictions.csv").prediction.min() > 900


def test_models_whose_record_names_no_recipe_still_predict(study, tmp_path):
    study.write(study.table()).evaluate()
    stored.write(training.RECORD, training.load_record().model_dump_json(exclude={"recipe"}))
    predict.run(paths.RAW / "table.csv", out=tmp_path / "out.csv")
    assert len(pd.read_csv("out.csv")) == 200


def test_predictions_are_not_put_where_a_stage_would_delete_them(study, repository):
    study.write(study.table()).evaluate()
    stages = YAML(typ="safe").load(repository / "dvc.yaml")["stages"].values()
    outs = [out for stage in stages for out in stage.get("outs", [])]
    outs = [Path(out if isinstance(out, str) else next(iter(out))) for out in outs]
    for folder in (out for out in outs if not out.suffix):
        with pytest.raises(BagwiseError, match="would delete"):
            predict.run(paths.RAW / "table.csv", out=folder / "mine.csv")
    predict.run(paths.RAW / "table.csv", out=paths.REPORTS / "mine.csv")


def test_a_bad_destination_is_refused_before_the_rows_are_read(study, monkeypatch):
    study.write(study.table()).evaluate()
    study.table().to_csv(new := Path("new.csv"), index=False)
    predict.run(new, out=Path("made/for/it.csv"))
    assert len(pd.read_csv("made/for/it.csv")) == 200

    Path("folder.csv").mkdir()
    Path("link").symlink_to("link")
    before = sorted(Path().iterdir()), new.read_bytes()
    monkeypatch.setattr(predict, "_read", None)
    for out, message in [
        ("made", "made is a folder.*--out"),
        ("folder.csv", "folder.csv is a folder.*--out"),
        ("new.csv/deep/out.csv", "new.csv is a file.*--out"),
        ("link/out.csv", "leads nowhere.*--out"),
        ("x" * 250 + ".csv", "too long.*--out"),
        ("absent/", "End its name in .csv"),
        ("absent/../new.csv", "would replace your data"),
    ]:
        with pytest.raises(BagwiseError, match=message):
            predict.run(new, out=Path(out))
    monkeypatch.setattr("os.access", lambda *_: False)  # the superuser may write anywhere
    with pytest.raises(BagwiseError, match="may not write in"):
        predict.run(new)
    assert (sorted(Path().iterdir()), new.read_bytes()) == before


def main_returns(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(arguments))
    assert exit.value.code == 0
