"""The same raw rows give the same answers by `bagwise predict`, as a pyfunc and over HTTP."""

import io
import json
import re
import shutil
from importlib.metadata import packages_distributions

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient

from bagwise.pipeline import predict
from bagwise.pipeline.tracking import flavor

ANSWERS = ["prediction", "prediction_lower", "prediction_upper"]
# Other order and letter case, an extra column, gaps, an unseen level, `NA` and `007` as levels.
NEW = "note,CODE,region,噪声,size (m²)\na,007,NA,0.5,1\nb,01,EU,,-2\nc,007,Mars,1,\nd,01,,-1,0\n"
LOAD = """
import json, sys, mlflow, pandas as pd
model = mlflow.pyfunc.load_model(sys.argv[1])
answers = model.predict(pd.read_csv("new.csv", dtype=str, keep_default_na=False))
found = {"answers": answers.to_dict("list"), "code": sys.modules["bagwise"].__file__}
ours = [vars(module) for name, module in sys.modules.items() if name.startswith("bagwise")]
values = [value for names in ours for value in names.values()]
used = [getattr(value, "__module__", None) or getattr(value, "__name__", "") for value in values]
found["imports"] = sorted({str(name).partition(".")[0] for name in used})
json.dump(found, open("found.json", "w"))
"""


@pytest.fixture
def elsewhere(finished, tmp_path):
    (tmp_path / "new.csv").write_text(NEW, encoding="utf-8")
    return type(finished)(tmp_path)


def by_command(finished, elsewhere, name, monkeypatch):
    monkeypatch.chdir(finished.path)
    predict.run(elsewhere.path / "new.csv", name, elsewhere.path / "out.parquet")
    answers = pd.read_parquet(elsewhere.path / "out.parquet")[ANSWERS]
    assert answers["prediction"].nunique() == len(answers)
    return answers.to_dict("list")


def run_of(finished, name):
    return MlflowClient(finished.uri).search_runs(["1"], f"tags.model = '{name}'")[0]


def test_a_model_loads_in_another_folder_with_its_own_code(finished, elsewhere, monkeypatch):
    model = f"runs:/{run_of(finished, 'line').info.run_id}/model"
    elsewhere.run("python", "-c", LOAD, model, MLFLOW_TRACKING_URI=finished.uri)
    found = json.loads((elsewhere.path / "found.json").read_text())
    assert found["answers"] == by_command(finished, elsewhere, "line", monkeypatch)
    assert found["code"].endswith("code/bagwise/__init__.py")
    owners = packages_distributions()
    needed = {owners[name][0] for name in found["imports"] if name in owners}
    listed = {
        *flavor.LIBRARIES,
        "bagwise",
        "llvmlite",
        "pydantic-core",
        "mlflow-skinny",
        "mlflow-tracing",
    }
    assert "scikit-learn" in needed
    assert {name.replace("_", "-") for name in needed} <= listed


def test_a_served_model_answers_as_the_command_does(finished, elsewhere, loopback, monkeypatch):
    expected, port = by_command(finished, elsewhere, "forest", monkeypatch), loopback.free_port()
    model_id = run_of(finished, "forest").outputs.model_outputs[0].model_id
    shutil.copytree(finished.path / "mlruns/models" / model_id / "artifacts", elsewhere.path / "m")
    text = pd.read_csv(io.StringIO(NEW), dtype=str, keep_default_na=False)
    typed = pd.read_csv(io.StringIO(NEW), dtype={"CODE": str}, keep_default_na=False, na_values="")

    url = f"http://127.0.0.1:{port}/invocations"

    def ask(**body):
        return requests.post(url, json=body, timeout=60)

    command = ["mlflow", "models", "serve", "-m", "m", "--env-manager", "local", "--port", port]
    with elsewhere.start(*command, "--host", "127.0.0.1") as process:
        loopback.wait_for(port, process)
        for body in [
            {"dataframe_split": text.to_dict("split")},
            {"dataframe_records": json.loads(typed.to_json(orient="records"))},
            {"inputs": text.to_dict("list")},
        ]:
            assert pd.DataFrame(ask(**body).json()["predictions"]).to_dict("list") == expected
        csv = requests.post(url, NEW.encode(), headers={"Content-Type": "text/csv"}, timeout=60)
        assert pd.DataFrame(csv.json()["predictions"]).to_dict("list") == expected
        alone = ask(dataframe_records=text[:1].to_dict("records")).json()["predictions"]
        assert alone == [{key: values[0] for key, values in expected.items()}]
        refusal = ask(dataframe_records=text.drop(columns="region").to_dict("records"))
    assert refusal.status_code == 400
    assert re.search(r"lacks 1 column.*'region'", refusal.json()["message"])
