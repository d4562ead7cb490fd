"""Save and load fitted models, without pickle. docs/library.md describes the format."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bagwise.ensemble import estimators
from bagwise.ensemble.archive import read_archive, refusing_damage, require, write_archive
from bagwise.ensemble.bags import Bags
from bagwise.ensemble.committee import Committee
from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.design import Design
from bagwise.ensemble.foreign import dump_objects, load_objects
from bagwise.ensemble.intervals import Calibration
from bagwise.ensemble.learner_members import Learner, Learners
from bagwise.ensemble.limits import LIMITS
from bagwise.ensemble.members import Members
from bagwise.ensemble.tree_members import Trees
from bagwise.ensemble.tree_storage import narrowed, restore_trees, tree_arrays
from bagwise.ensemble.voting import Votes
from bagwise.errors import BagwiseError
from bagwise.tables.schema import Schema

_KINDS = (
    "RandomForestClassifier",
    "RandomForestRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
)
_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor")
_NUMBERS = ("fingerprint_", "oob_score_", "removable_loss_")


def save(model: Ensemble, path: str | PathLike[str]) -> None:
    """Write a fitted model, less `n_jobs` and `verbose`. The same model gives the same bytes."""
    kind = type(model).__name__
    if kind not in _KINDS or type(model) is not getattr(estimators, kind):
        raise BagwiseError(f"save takes one of bagwise's {', '.join(_KINDS)}; got a {kind}.")
    committee, schema, state = model.require_fitted(), model.schema_, vars(model)
    bags, members = committee.bags, committee.members
    params, foreign = _split_params(model)
    manifest = {
        "kind": kind,
        "params": params,
        "schema": [schema.n_columns, schema.names, list(schema.levels.items())],
        "entropy": committee.entropy,
        "bags": [bags.replace, bags.gap, bags.steered],
        "numbers": {name: _plain(state[name]) for name in _NUMBERS if name in state},
    }
    arrays = {"weights": committee.weights, "sizes": bags.sizes, "draws": bags.draws}
    if bags.units is not None:
        arrays["units"] = narrowed(bags.units)
    if "classes_" in state:
        labels = state["classes_"]
        manifest["classes"] = [
            labels.dtype.str,
            labels.astype(str if labels.dtype.kind in "SMm" else object).tolist(),
        ]
    if "oob_votes_" in state:
        arrays |= {f"oob_{name}": array for name, array in model.oob_votes_._asdict().items()}
    if "calibration_" in state:
        arrays["scores"] = model.calibration_.scores
        manifest["calibration"] = [model.calibration_.slope, model.calibration_.floor]
    if isinstance(members, Trees):
        arrays |= tree_arrays(members)
    elif isinstance(members, Learners):
        foreign["members"] = [
            vars(learner) | {"design": learner.design and vars(learner.design)}
            for learner in members.learners
        ]
    if foreign:
        arrays["skops"] = np.frombuffer(dump_objects(foreign), np.uint8)
    write_archive(Path(path), manifest, arrays)


def load(path: str | PathLike[str], trusted: Iterable[str] = ()) -> Any:
    """Read a model that `save` wrote. `trusted` names further types that its members may hold."""
    with refusing_damage(Path(path)):
        manifest, arrays = read_archive(Path(path))
        foreign = load_objects(arrays["skops"].tobytes(), trusted) if "skops" in arrays else {}
        require(manifest["kind"] in _KINDS, "it holds an unknown kind of model")
        params = {name: _restore_param(value) for name, value in manifest["params"].items()}
        params |= {name: value for name, value in foreign.items() if name != "members"}
        model = getattr(estimators, manifest["kind"])(**params)
        n_columns, names, levels = manifest["schema"]
        require(0 < n_columns <= LIMITS["columns"], "it has no columns")
        require(names is None or len(names) == n_columns, "its columns do not match their names")
        require(all(0 <= j < n_columns for j, _ in levels), "its levels have no column")
        model.schema_, n_classes = Schema(n_columns, names, dict(levels)), 0
        if "classes" in manifest:
            model.classes_ = np.array(manifest["classes"][1], manifest["classes"][0])
            n_classes = len(model.classes_)
        require(bool(n_classes) == manifest["kind"].endswith("Classifier"), "it has no classes")
        members = _restore_members(arrays, foreign, model.schema_, n_classes)
        weights = arrays["weights"].astype(float)
        require(weights.shape == (len(members),), "its weights do not match its members")
        bags = _restore_bags(arrays, *manifest["bags"])
        model.committee_ = Committee(members, weights, bags, manifest["entropy"], n_classes)
        vars(model).update({k: v for k, v in manifest["numbers"].items() if k in _NUMBERS})
        if "oob_mean" in arrays:
            model.oob_votes_ = Votes(*(arrays[f"oob_{name}"] for name in Votes._fields))
        if "calibration" in manifest:
            model.calibration_ = Calibration(arrays["scores"], *manifest["calibration"])
        return model


def _split_params(model: Ensemble) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parameters as JSON, and those that need skops."""
    params = model.get_params(deep=False) | {"oob_score": bool(model.oob_score)}
    del params["n_jobs"], params["verbose"]
    if isinstance(params["random_state"], np.random.RandomState):
        params["random_state"] = model.committee_.entropy
    estimator, foreign = params.get("estimator"), {}
    if estimator is not None and isinstance(model.committee_.members, Trees):
        limits = {k: _plain(v) for k, v in estimator.get_params().items() if k != "random_state"}
        params["estimator"] = (type(estimator).__name__, limits)
    elif estimator is not None:
        foreign["estimator"] = params.pop("estimator")
    return {name: _plain(value) for name, value in params.items()}, foreign


def _plain(value: Any) -> Any:
    if isinstance(value, tuple) and value and value[0] in _TREES:
        return {"tree": value[0], "params": value[1]}
    if isinstance(value, dict):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _restore_param(value: Any) -> Any:
    if isinstance(value, dict) and "tree" in value:
        import sklearn.tree

        require(value["tree"] in _TREES, "it holds an unknown kind of tree")
        return getattr(sklearn.tree, value["tree"])(**value["params"])
    return dict(value["pairs"]) if isinstance(value, dict) else value


def _restore_members(
    arrays: dict[str, np.ndarray], foreign: dict[str, Any], schema: Schema, n_classes: int
) -> Members:
    if "members" not in foreign:
        return restore_trees(arrays, schema, n_classes)
    learners = [
        Learner(**fields | {"design": fields["design"] and Design(**fields["design"])})
        for fields in foreign["members"]
    ]
    return Learners(learners, schema, n_classes)


def _restore_bags(arrays: dict[str, np.ndarray], replace: bool, gap: int, steered: bool) -> Bags:
    sizes, draws = arrays["sizes"].astype(np.intp), arrays["draws"].astype(np.intp)
    require(
        sizes.shape == draws.shape == (len(sizes),)
        and ((sizes > 0) & (sizes <= LIMITS["rows"]) & (draws >= 0)).all()
        and (replace or (draws <= sizes).all()),
        "its bags cannot be drawn",
    )
    units = arrays["units"].astype(np.int32) if "units" in arrays else None
    return Bags(sizes, draws, bool(replace), units, gap, steered)
