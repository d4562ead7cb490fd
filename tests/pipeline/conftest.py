import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from bagwise.pipeline import paths, runner, stored

SMALL_MODELS = {
    "tree": {"method": "single", "max_depth": 3},
    "forest": {"method": "forest", "n_estimators": 30},
}
QUICK = {"variance_repeats": 0, "jackknife_rows": 0}


class Study:
    """A project in the current folder whose stages run in this process."""

    def write(self, table, **sections):
        """Save a table whose target is `y`, and params with these sections."""
        paths.RAW.mkdir(parents=True, exist_ok=True)
        table.to_csv(paths.RAW / "table.csv", index=False)
        data = {"file": "data/raw/table.csv", "target": "y"} | sections.pop("data", {})
        empty = dict.fromkeys(["train", "importance", "plot"])
        defaults = {"seed": 0, "data": data, "models": SMALL_MODELS, "evaluate": QUICK} | empty
        return self.set_params(defaults | sections)

    def set_params(self, params):
        YAML().dump(params, paths.PARAMS)
        return self

    def run(self, *stages):
        for stage in stages:
            runner.run(stage)
        return self

    def evaluate(self):
        self.run("prepare", "bootstrap-train", "oob-evaluate")
        return stored.load_evaluation()

    def explain(self):
        self.run("prepare", "bootstrap-train", "importance")
        return stored.load_explanation()

    def metrics(self):
        return json.loads(paths.METRICS.read_text(encoding="utf-8"))

    @staticmethod
    def table(n_rows=200, classes=0, seed=0):
        """`signal` and `kind` drive `y`; `noise` does not. Numbers and text have gaps."""
        rng = np.random.default_rng(seed)
        signal, noise, error = rng.normal(size=(3, n_rows))
        kind = rng.choice(["red", "green", "blue"], n_rows)
        y = 2 * signal + (kind == "red") + 0.5 * error
        if classes:
            y = pd.qcut(y, classes, labels=list("abcdef")[:classes])
        table = pd.DataFrame({"signal": signal, "noise": noise, "kind": kind, "y": y})
        table.loc[3::20, "noise"] = table.loc[5::25, "kind"] = None
        return table


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study()


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[2]
