import json
import re
import subprocess
import sys

import pytest
from dvc.utils.serialize import load_yaml

from bagwise import BagwiseError
from bagwise.pipeline import params, paths, runner
from bagwise.pipeline.model_params import LEARNERS, METHODS, Ensemble, Model
from bagwise.tables.options import Filter

VALID = {
    "seed": 0,
    "data": {"file": "data/raw/a.csv", "target": "y"},
    "models": {"forest": {"method": "forest"}},
}
EMPTY_SECTIONS = "train:\nevaluate:\nimportance:\nplot:\n"


def model(**keys):
    return {"models": {"m": {"method": "bagging"} | keys}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sead": 1}, "sead: unknown key; did you mean `seed`"),
        ({1: 1}, "1: unknown key"),
        ({"seed": -1}, "seed: -1 is not allowed"),
        ({"seed": True}, "seed: True is not allowed"),
        ({"data": {"file": "a"}}, "data.target: missing"),
        ({"data": VALID["data"] | {"targt": "y"}}, "data.targt: unknown key"),
        ({"data": VALID["data"] | {"filters": [{"column": "a", "mx": 1}]}}, "unknown key `mx`"),
        ({"evaluate": {"level": 90}}, "evaluate.level: 90 is not allowed"),
        ({"evaluate": 0.9}, "evaluate: must be a mapping"),
        ({"compute": {"threads": 0}}, "compute.threads: 0 is not allowed"),
        ({"train": {"block_gap": -1}}, "train.block_gap: -1 is not allowed"),
        ({"models": {}}, "models: name at least one"),
        ({"models": {"m": None}}, "models.m.method: must be one of"),
        ({"models": {"../m": {"method": "single"}}}, "models.../m: a name is"),
        ({"models": {"a": {"method": "single"}, "A": {"method": "single"}}}, "letter case"),
        (model(method=["forest"]), "models.m.method: must be one of"),
        (model(learner="svn"), "models.m.learner: 'svn' is not one of"),
        (model(method="forest", learner="svm"), "a forest grows trees"),
        (model(n_estimator=5), "models.m.n_estimator: unknown key; did you mean `n_estimators`"),
        (model(n_estimators="many"), "models.m.n_estimators: 'many' is not allowed"),
        (model(n_estimators=[5, 10]), "models.m.n_estimators: [5, 10] is not allowed"),
        (model(max_depth=[3, 0]), "models.m.max_depth: [3, 0] is not allowed"),
        (model(max_depth=[]), "models.m.max_depth: [] is not allowed"),
        (model(ccp_alpha=float("nan")), "models.m.ccp_alpha: nan is not allowed"),
        (model(learner="knn", max_depth=3), "models.m.max_depth: unknown key"),
        (model(method="single", n_estimators=3), "models.m.n_estimators: unknown key"),
        (model(bootstrap=False), "leaves none to score on"),
        (model(learner="svm", oob_prune=True), "`oob_prune` needs `learner: tree`"),
        (model(oob_early_stopping=True), "needs `learner: neural_network`"),
    ],
)
def test_a_bad_key_is_refused_by_name_in_one_line(change, message):
    with pytest.raises(BagwiseError, match=re.escape(message)) as refusal:
        params.parse(VALID | change)
    assert len(str(refusal.value).splitlines()) == 2


def test_all_problems_are_reported_at_once():
    with pytest.raises(BagwiseError, match=r"(?s)plot\.top.*models\.m\.tol.*seed"):
        params.parse(VALID | {"seed": "x", "plot": {"top": 0}} | model(tol=0))


@pytest.mark.parametrize("stage", runner.STAGES)
def test_every_stage_refuses_a_key_that_it_does_not_read(study, stage):
    study.write(study.table(), compute={"treads": 2})
    with pytest.raises(BagwiseError, match=r"compute\.treads"):
        study.run(stage)


def test_values_are_read_as_dvc_reads_them(study):
    paths.PARAMS.write_text(
        "seed: 010\ndata: {file: data/raw/a.csv, target: no}\n"
        "models: {m: {method: forest, tol: 1e-3, max_features: [1, 1.0]}}\n" + EMPTY_SECTIONS
    )
    ours, theirs = params.load(), load_yaml(paths.PARAMS)
    assert (ours.seed, ours.data.target) == (theirs["seed"], theirs["data"]["target"]) == (10, "no")
    assert ours.models["m"].tol == theirs["models"]["m"]["tol"] == 0.001
    assert [type(value) for value in ours.models["m"].max_features] == [int, float]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "bagwise init"),
        (b"", "must be a mapping"),
        (b"seed: 0\nseed: 1\n", "duplicate key"),
        ("# 北京\n".encode("gbk"), "not valid YAML"),
        (b"data: {missing: [2024-02-30]}", "not valid YAML: day"),
        (str(VALID).encode(), "lacks `train:`"),
    ],
)
def test_an_unusable_file_is_explained(study, text, message):
    if text is not None:
        paths.PARAMS.write_bytes(text)
    with pytest.raises(BagwiseError, match=message):
        params.load()


def test_the_shipped_params_are_valid(repository):
    for path in [repository / "params.yaml", *repository.glob("examples/*.yaml")]:
        assert list(params.load(path).models) == ["tree", "bagging", "forest"]


def test_validating_and_closing_import_nothing_heavy(repository):
    code = (
        "import sys, bagwise.cli, bagwise.pipeline.runner as runner, bagwise.pipeline.version;"
        "runner.load(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=repository, text=True)
    assert not {"numpy", "pandas", "sklearn", "numba", "mlflow", "dvc"} & set(loaded.split())


def documented(repository):
    """Each heading of the reference, with its keys and their defaults."""
    text = (repository / "docs" / "params.md").read_text(encoding="utf-8")
    parts = (part.partition("\n") for part in re.split(r"(?m)^#+ ", text)[1:])
    return {
        heading: dict(re.findall(r"(?m)^\| `(\w+)` \| `?(.+?)`? \|", body))
        for heading, _, body in parts
    }


def defaults(schema, without=()):
    return {
        key: "required" if field.is_required() else json.dumps(field.default)
        for key, field in schema.model_fields.items()
        if key not in without
    }


def test_the_reference_lists_every_key_with_its_default(repository):
    expected = {f"`{name}`": defaults(schema) for name, schema in params.SECTIONS.items()}
    expected |= {f"`learner: {name}`": defaults(schema) for name, schema in LEARNERS.items()}
    del expected["`learner: logistic`"]
    expected["`learner: linear` or `logistic`"] = expected.pop("`learner: linear`")
    for name in ("bagging", "forest"):
        expected[f"`method: {name}`"] = defaults(METHODS[name], Ensemble.model_fields)
    expected |= {
        "Params": defaults(params.Params, [*params.SECTIONS, "models"]),
        "Each of `filters`": defaults(Filter),
        "`models`": defaults(Model),
        "Any ensemble": defaults(Ensemble, Model.model_fields),
    }
    assert documented(repository) == expected
