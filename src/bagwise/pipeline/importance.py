"""The importance stage: which inputs matter, how they act, and which of them overlap or leak."""

from typing import Any

import numpy as np
import pandas as pd

from bagwise.ensemble import storage
from bagwise.errors import BagwiseError
from bagwise.oob import holdout
from bagwise.oob.dependence import partial_dependence
from bagwise.oob.importance import oob_importance
from bagwise.oob.scores import baseline_votes, error_and_loss
from bagwise.pipeline import learners, paths, prepare, stored, training
from bagwise.pipeline.model_params import Model, schema_of
from bagwise.pipeline.params import ImportanceParams, Params
from bagwise.pipeline.progress import working_on
from bagwise.report import results
from bagwise.tables import names
from bagwise.tables.write import as_text

REFITS = 10  # bootstrap refits that lend a single learner out-of-bag rows
SCREEN_ROWS = 5000  # the sample that is screened for leaks and correlations
SCREEN_ALONE = 5  # the top inputs tried alone
SCREEN_PAIRS = 500  # the top inputs compared with each other
CORRELATED = 0.9
MIN_SHARED = 20  # rows that two inputs must both have a value in
MAX_PAIRS = 20


def run(params: Params) -> None:
    data, record = prepare.load(), training.load_record()
    if params.importance.loss == "zero_one" and data.task == "regression":
        raise BagwiseError("importance.loss: `zero_one` is for classes; use `squared`.")
    groups = _column_groups(params.importance, data)
    models = {}
    for name, trained in record.models.items():
        with working_on(name, "measuring importance"):
            models[name] = _explain(name, trained.spec, groups, data, record, params)
    ranked = _by_importance(models)
    sample = holdout.sample_rows(len(data.X), SCREEN_ROWS, params.seed)
    explanation = results.Explanation(
        loss=params.importance.loss,
        models=models,
        single_columns=_single_columns(data, sample, ranked[:SCREEN_ALONE], params.seed),
        correlated=_correlated(data.X.iloc[sample][ranked[:SCREEN_PAIRS]], groups),
    )
    stored.empty_folder(paths.IMPORTANCE)
    for name, model in models.items():
        table = pd.DataFrame(model.importance)
        table["column"] = table["column"].map(as_text)
        stored.write(
            paths.IMPORTANCE / f"{name}.csv", table.to_csv(index=False, lineterminator="\n")
        )
    stored.write(paths.EXPLANATION, explanation)


def _column_groups(params: ImportanceParams, data: prepare.Prepared) -> dict[str, list[str]]:
    """The groups as model inputs: a date column stands for every input made from it."""
    inputs = {name: [name] for name in data.X.columns}
    inputs |= {column.name: column.inputs for column in data.summary.columns if column.inputs}
    groups = {}
    for group, wanted in params.groups.items():
        if group in data.X.columns:
            raise BagwiseError(f"importance.groups.{group}: an input has that name; pick another.")
        columns = names.find(wanted, list(inputs), f"importance.groups.{group}")
        groups[group] = list(dict.fromkeys(each for name in columns for each in inputs[name]))
    return groups


def _explain(
    name: str,
    spec: Model,
    groups: dict[str, list[str]],
    data: prepare.Prepared,
    record: training.Record,
    params: Params,
) -> results.ModelExplanation:
    model = measured = storage.load(paths.model_file(name))
    if single := spec.method == "single":
        measured = learners.build(spec, data.task == "classification", random_state=params.seed)
        measured.set_params(n_estimators=REFITS, bootstrap=True, **record.blocks)
        measured.fit(data.X, data.y, groups=data.groups)
    options = params.importance
    table = oob_importance(
        measured, data.X, data.y, dict(groups.items()), loss=options.loss, max_rows=options.max_rows
    )
    of_columns, of_groups = (
        part.sort_values("permutation", ascending=False, kind="stable")
        for part in (table.drop(list(groups)), table.loc[list(groups)])
    )
    of_groups = of_groups[["permutation", "permutation_se"]]
    return results.ModelExplanation(
        importance=results.as_table(of_columns, "column"),
        groups=results.as_table(of_groups, "column") if groups else None,
        refits=REFITS * single,
        dependence=[
            _dependence(model, data.X, column, params.seed)
            for column in of_columns.index[: options.dependence]
        ],
    )


def _dependence(model: Any, X: pd.DataFrame, column: str, seed: int) -> results.Dependence:
    curve = partial_dependence(model, X, column, random_state=seed)
    numeric = pd.api.types.is_numeric_dtype(X[column])
    return results.Dependence(
        column=column,
        kind="number" if numeric else "category",
        values=curve.index.astype(float if numeric else str).tolist(),
        mean=curve.to_numpy().tolist(),
    )


def _by_importance(models: dict[str, results.ModelExplanation]) -> list[str]:
    """The inputs, by their largest permutation importance in any model."""
    stacked = pd.concat(pd.DataFrame(model.importance) for model in models.values())
    largest = stacked.groupby("column")["permutation"].max()
    return largest.sort_values(ascending=False, kind="stable").index.tolist()


def _single_columns(
    data: prepare.Prepared, sample: np.ndarray, columns: list[str], seed: int
) -> list[results.SingleColumn]:
    """A column that nearly predicts the target alone may have been derived from it."""
    y, groups = np.asarray(data.y)[sample], None if data.groups is None else data.groups[sample]
    classes = holdout.classes_of(y, data.task == "classification")
    spec = schema_of("single", "tree").model_validate({"method": "single", "min_samples_leaf": 5})
    tree = learners.build(spec, classes is not None, random_state=seed)
    splits = list(holdout.shuffled_folds(len(y), 3, groups, random_state=seed))
    baseline = error_and_loss(baseline_votes(y, len(y), classes), y, classes)[0]
    found = []
    for column in columns:
        votes = holdout.held_out_votes(tree, data.X[[column]].iloc[sample], y, splits)
        error = error_and_loss(votes, y, classes)[0]
        found.append(results.SingleColumn(column=column, error=error, baseline=baseline))
    return sorted(found, key=lambda alone: alone.error)


def _correlated(X: pd.DataFrame, groups: dict[str, list[str]]) -> list[results.CorrelatedPair]:
    ranks = X.select_dtypes("number").rank()
    matrix = _correlations(ranks.to_numpy(float))
    pairs = [
        results.CorrelatedPair(
            first=(first := ranks.columns[i]),
            second=(second := ranks.columns[j]),
            correlation=matrix[i, j],
            grouped=any({first, second} <= set(group) for group in groups.values()),
        )
        for i, j in np.argwhere(np.triu(np.abs(matrix) >= CORRELATED, k=1))
    ]
    return sorted(pairs, key=lambda pair: -abs(pair.correlation))[:MAX_PAIRS]


def _correlations(ranks: np.ndarray) -> np.ndarray:
    """`DataFrame.corr`, each pair on the rows that have both, by far quicker matrix products.

    Doubled ranks are whole numbers, so the sums are exact in any order.
    """
    known, values = (~np.isnan(ranks)).astype(float), np.nan_to_num(2 * ranks)
    rows, sums = known.T @ known, values.T @ known
    covariance = rows * (values.T @ values) - sums * sums.T
    variance = rows * ((values**2).T @ known) - sums**2
    scale = np.sqrt(variance * variance.T)
    usable = (rows >= MIN_SHARED) & (scale > 0)
    return np.divide(covariance, scale, out=np.full_like(scale, np.nan), where=usable)
