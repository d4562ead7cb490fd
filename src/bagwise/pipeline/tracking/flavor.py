"""A model as an MLflow pyfunc: the model file, the recipe for raw rows, and this package's code.

It has no signature. MLflow's would refuse gaps in whole numbers, `1,5` and `PRICE` for `price`,
all of which `bagwise predict` reads; the recipe checks the rows instead.
"""

import shutil
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd
from mlflow import MlflowClient, MlflowException, pyfunc
from mlflow.entities import LoggedModelOutput, RunInfo
from mlflow.models import Model

import bagwise
from bagwise.errors import BagwiseError
from bagwise.pipeline import paths, prepare
from bagwise.pipeline.predict import Predictor

if TYPE_CHECKING:
    from bagwise.pipeline.tracking.content import Run

NAME = "model"  # as in runs:/<run id>/model
RECIPE = "recipe.json"
# What predicting imports. The package itself travels with the model.
LIBRARIES = ["chardet", "filelock", "joblib", "mlflow", "numba", "numpy", "pandas", "platformdirs"]
LIBRARIES += ["psutil", "pyarrow", "pydantic", "python-calamine", "scikit-learn", "scipy", "skops"]
LIBRARIES += ["threadpoolctl"]


def log(client: MlflowClient, info: RunInfo, run: "Run") -> None:
    logged = client.create_logged_model(info.experiment_id, NAME, info.run_id, params=run.params())
    recipe, level = prepare.load_recipe(), run.study.evaluation.level
    about = {"target": recipe.target, "columns": list(recipe.sources)}
    with TemporaryDirectory() as folder:
        pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=str(paths.model_file(run.name)),
            code_paths=[str(Path(bagwise.__file__).parent)],
            pip_requirements=_requirements(),
            mlflow_model=Model(run_id=info.run_id, model_id=logged.model_id, metadata=about),
            model_config={"level": level},
        )
        shutil.copyfile(prepare.RECIPE, Path(folder, "data", RECIPE))
        for path in Path(folder).rglob("*"):  # copies of a read-only install could not be deleted
            path.chmod(path.stat().st_mode | 0o200)
        client.log_model_artifacts(logged.model_id, folder)
    client.log_outputs(info.run_id, [LoggedModelOutput(logged.model_id, step=0)])
    client.finalize_logged_model(logged.model_id, "READY")


class Served:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        """Raw rows: a DataFrame, a list of rows as dicts, or a dict of columns."""
        try:
            return self.predictor.predict(pd.DataFrame(rows))
        except BagwiseError as error:  # a server shows its client only this kind of message
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(data: str, model_config: dict[str, Any]) -> Served:
    """MLflow calls this by name."""
    from bagwise.ensemble.storage import load
    from bagwise.tables.recipe import Recipe

    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _keep_csv_as_text(server)
    recipe = Recipe.model_validate_json(Path(data).with_name(RECIPE).read_bytes())
    return Served(Predictor(load(Path(data)), recipe, model_config["level"]))


def _keep_csv_as_text(server: Any) -> None:
    """MLflow's server reads a CSV request with pandas' defaults, which turn the categories `NA`
    and `None` into gaps before the model sees them. It has no setting for this."""
    usual = server.parse_csv_input

    def parse(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        if schema is not None:  # another kind of model
            return usual(csv_input, schema)
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)

    server.parse_csv_input = parse


@cache
def _requirements() -> list[str]:
    return [f"{name}=={version(name)}" for name in LIBRARIES]
