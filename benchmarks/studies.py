"""The figures of docs/studies.md that take many seeds. Needs BAGWISE_DATA."""

import contextlib
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from bagwise.pipeline import paths, runner

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STUDIES = Path(os.environ["BAGWISE_DATA"], "studies").resolve()


def example(name: str) -> dict:
    """Its params, without the diagnostics that no error depends on."""
    quick = {"evaluate": {"variance_repeats": 0, "jackknife_rows": 0}}
    return YAML().load(EXAMPLES / f"{name}.yaml") | quick


def over_seeds(params: dict, metric: str, n_seeds: int) -> pd.DataFrame:
    """A metric's mean, standard deviation and middle 95% for each model."""
    found = []
    for seed in range(n_seeds):
        YAML().dump(params | {"seed": seed}, paths.PARAMS)
        with contextlib.redirect_stdout(io.StringIO()):
            for stage in ("prepare", "bootstrap-train", "oob-evaluate"):
                runner.run(stage)
        metrics = json.loads(paths.METRICS.read_text(encoding="utf-8"))
        found.append({model: own[metric] for model, own in metrics.items()})
    return pd.DataFrame(found).describe([0.025, 0.975]).T[["mean", "std", "2.5%", "97.5%"]].round(3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(STUDIES, paths.RAW)
        horses = example("horse-colic") | {"train": {"folds": 2}}
        print("Horse colic, test error", over_seeds(horses, "test_error", 200), sep="\n")
        for n_inputs in (4, 2):
            beijing = example("beijing-pm25")
            del beijing["data"]["columns"][n_inputs:]
            beijing["models"] = {"tree": beijing["models"]["tree"]}
            print(f"Beijing, {n_inputs} inputs", over_seeds(beijing, "cv_error", 30), sep="\n")
