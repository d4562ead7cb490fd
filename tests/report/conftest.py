"""Made-up results of any shape, so that the report is tested without training anything."""

import math

import numpy as np
import pytest

from bagwise.report import results as r
from bagwise.report.study import Study
from bagwise.tables.summary import ColumnSummary, DataSummary, Step

ROWS = 1200
SIZES = np.arange(1, 61)


def estimate(value, within=0.08):
    return r.Estimate(value=value, lower=value * (1 - within), upper=value * (1 + within))


def scores(error, classes):
    def metrics(error):
        if classes:
            auc = estimate(0.5)
            return {"error": estimate(error), "accuracy": estimate(1 - error, 0.02), "auc": auc}
        rmse = estimate(40 * math.sqrt(error), 0.04)
        return {"error": estimate(error), "rmse": rmse, "r2": estimate(1 - error, 0.02)}

    baseline = metrics(1 - 1 / len(classes) if classes else 1.0)
    return r.Scores(rows=ROWS, coverage=1, metrics=metrics(error), baseline=baseline)


def ensemble(error, inputs, linear):
    slopes = np.linspace(-1, 2, len(inputs))
    law = 80 * (0.1 + 0.9 / SIZES[[0, 1, 3, 7, 15]])
    return r.Ensemble(
        curve={
            "size": SIZES.tolist(),
            "error": (error * (1 + 1 / SIZES - 1 / 60)).tolist(),
            "prediction_variance": [math.nan, *(error * 300 / SIZES[1:])],
        },
        oob_share=0.37,
        expected_oob_share=0.368,
        textbook_variance=error * 5,
        sufficiency=r.Sufficiency(enough=True, excess=0.004, needed=25),
        variance_law=r.VarianceLaw(
            rho=0.1,
            sigma2=80,
            n_train=500,
            curve={"size": [1, 2, 4, 8, 16], "law": list(law), "measured": list(1.05 * law)},
        ),
        jackknife=r.Jackknife(rows=100, usable=0.5, median_se=math.nan, members_needed=900),
        coefficients={
            "term": inputs,
            "coefficient": list(slopes),
            "se": [0.25] * len(inputs),
            "lower": list(slopes - 0.5),
            "upper": list(slopes + 0.5),
        }
        if linear
        else None,
    )


def diagnostics(classes):
    if classes:
        k, each = len(classes), ROWS // len(classes)
        confusion = (each - each // 5) * np.eye(k) + each // 5 * np.roll(np.eye(k), 1, axis=1)
        calibration = {"predicted": [0.2, 0.6, 0.9], "observed": [0.1, 0.6, 1], "rows": [9, 5, 80]}
        return r.ClassDiagnostics(confusion=confusion.tolist(), calibration=calibration)
    predicted, noise = np.random.default_rng(0).normal([[100], [0]], [[35], [18]], (2, 200))
    columns = {"actual": noise, "predicted": 0, "lower": -30, "upper": 30}
    return r.RegressionDiagnostics(sample={k: list(predicted + v) for k, v in columns.items()})


def explanation(inputs, classes, error):
    falling = error * 100 / np.arange(1, len(inputs) + 1) ** 1.5
    shares = np.random.default_rng(0).dirichlet(np.ones(len(classes) or 1), 3)
    mean = (shares if classes else np.array([[90], [100], [130]])).tolist()
    return r.ModelExplanation(
        importance={
            "column": inputs,
            "permutation": list(falling),
            "permutation_se": list(falling / 20),
            "impurity": list(falling[::-1] / falling.sum()),
            "impurity_oob": list(falling / falling.sum() - 0.01),
        },
        groups=None,
        refits=0,
        dependence=[
            r.Dependence(column=inputs[0], kind="number", values=[1.0, 2.0, 4.5], mean=mean),
            r.Dependence(column=inputs[1], kind="category", values=inputs[:3], mean=mean),
        ],
    )


def made_up_study(
    inputs=("a", "b", "c"),
    classes=(),
    target="y",
    models=("tree", "bagging", "forest"),
    timed=False,
):
    """A study with nothing wrong in it. The first model is a single learner; the last is best."""
    inputs, classes = list(inputs), list(classes)
    errors = {name: 0.3 - 0.05 * rank for rank, name in enumerate(models)}
    evaluated = {}
    for rank, (name, error) in enumerate(errors.items()):
        own = "oob" if rank else "cv"
        sources = [own, "last_fifth"] if timed else [own]
        held = scores(error, classes)
        evaluated[name] = r.ModelEvaluation(
            method=["single", "bagging", "forest"][min(rank, 2)],
            learner="linear" if rank == 1 else "tree",
            params={"n_estimators": 60} if rank else {},
            members=60 if rank else 1,
            scores={source: scores(error, classes) for source in sources},
            decided_by=sources[-1],
            gain=estimate(held.baseline["error"].value - error),
            coverage=[
                r.Coverage(
                    source=sources[-1], calibrated_on=sources[-1], rows=600, covered=0.89, size=1.5
                )
            ],
            diagnostics=diagnostics(classes),
            tuning=None,
            ensemble=ensemble(error, inputs, linear=rank == 1) if rank else None,
        )
    best, *others = reversed(models)
    evaluation = r.Evaluation(
        task="classification" if classes else "regression",
        classes=classes,
        level=0.9,
        resampled="rows",
        models=evaluated,
        best=best,
        differences=[
            r.Difference(model=name, rows=ROWS, error=estimate(errors[name] - errors[best]))
            for name in others
        ],
    )
    explained = r.Explanation(
        loss="squared",
        models={name: explanation(inputs, classes, error) for name, error in errors.items()},
        single_columns=[r.SingleColumn(column=inputs[0], error=0.4, baseline=0.5)],
        correlated=[],
    )
    number = {"kind": "number", "missing": 0, "low": "0", "high": "9"}
    data = DataSummary(
        file="data/raw/table.csv",
        target=target,
        task=evaluation.task,
        task_inferred=True,
        steps=[Step(name="read", dropped=0, rows=ROWS)],
        columns=[ColumnSummary(name=name, role="input", inputs=[name], **number) for name in inputs]
        + [ColumnSummary(name=target, role="target", **number)],
        n_train=ROWS,
        class_counts=dict.fromkeys(classes, ROWS // max(len(classes), 1)),
        time_columns=inputs[:1] * timed,
        forecast=timed,
    )
    params = {"seed": 0, "data": {"file": data.file, "target": target}, "importance": {}}
    return Study(data, evaluation, explained, params, top=20)


@pytest.fixture(scope="session")
def make_study():
    return made_up_study


@pytest.fixture(scope="session")
def make_scores():
    return scores
