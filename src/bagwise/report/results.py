"""Everything a study found, as plain typed values that load without NumPy or scikit-learn.

A `Table` is a mapping of column name to values: `pandas.DataFrame(table)` opens it.
A number that could not be computed is NaN. Class labels are text, in the order of `classes`.
"""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Table = dict[str, list[Any]]
Source = Literal["oob", "cv", "last_fifth", "test"]
SOURCE_NAMES: dict[Source, str] = {
    "oob": "out-of-bag",
    "cv": "cross-validation",
    "last_fifth": "last fifth",
    "test": "test set",
}
FLAWLESS = 0.002  # of the baseline's error: a share of so little is not worth more members


class Result(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants", defer_build=True)


class Estimate(Result):
    """A value and its 95% confidence interval over the choice of scored rows."""

    value: float
    lower: float
    upper: float


class Scores(Result):
    """One model on one set of held-out rows."""

    rows: int  # scored rows
    coverage: float  # their share of the rows meant to be scored; the rest had no vote
    # Always `error` (misclassification rate, or 1 - R²).
    # Regression: rmse, mae, r2. Classes: accuracy, brier, balanced_accuracy, f1 (macro), auc.
    metrics: dict[str, Estimate]
    baseline: dict[str, Estimate]  # the same, for always predicting the training mean or majority

    @property
    def error(self) -> Estimate:
        return self.metrics["error"]


class Coverage(Result):
    """How prediction intervals or sets did on rows that played no part in calibrating them."""

    source: Source  # the rows checked
    calibrated_on: Source  # equal to `source` when one half calibrates and the other is checked
    rows: int
    covered: float  # share of rows whose true value was inside
    size: float  # mean width of an interval, or mean number of classes in a set


class Tuning(Result):
    """A search over listed values. The winner's score on `source` is the best of several."""

    source: Source
    chosen: dict[str, Any]
    candidates: Table  # one column per searched param, then loss, error


class Sufficiency(Result):
    enough: bool
    excess: float  # relative loss that more members could still remove
    needed: int

    @property
    def advised(self) -> int:
        """The size to tell a reader. `needed` is an estimate, so a shortfall gets a margin."""
        if self.enough:
            return self.needed
        size = 1.25 * self.needed
        step = 10 ** max(1, int(math.log10(size)) - 1)
        return math.ceil(size / step) * step


class VarianceLaw(Result):
    """Var(mean of B) = ρσ² + (1 - ρ)σ²/B, for training sets of `n_train` rows."""

    rho: float
    sigma2: float
    n_train: int
    curve: Table  # size, law, measured


class Jackknife(Result):
    """Standard errors of predictions, on a sample of rows."""

    rows: int
    usable: float  # share of those rows for which the members were enough
    median_se: float  # NaN unless nearly all rows are usable
    members_needed: int


class Ensemble(Result):
    """What only an ensemble's out-of-bag rows can tell."""

    curve: Table  # size, error, loss, coverage, prediction_variance
    oob_share: float
    expected_oob_share: float
    textbook_variance: float  # depends on the seed; NaN under 11 members
    sufficiency: Sufficiency
    variance_law: VarianceLaw | None  # None when switched off or the table is too small
    jackknife: Jackknife | None
    coefficients: Table | None  # linear members: term, coefficient, se, lower, upper


class ClassDiagnostics(Result):
    confusion: list[list[int]]  # [true class][predicted class]
    # predicted, observed, rows: share of the last class if there are two, else of the top class
    calibration: Table


class RegressionDiagnostics(Result):
    sample: Table  # actual, predicted, lower, upper: at most 1,000 held-out rows


class ModelEvaluation(Result):
    method: Literal["single", "bagging", "forest"]
    learner: str
    params: dict[str, Any]  # as in params.yaml, with defaults filled in
    members: int
    # "cv" for a single learner or "oob" for an ensemble; "last_fifth" and "test" where they exist
    scores: dict[Source, Scores]
    decided_by: Source  # the scores that rank this model and calibrate its intervals; never "test"
    gain: Estimate  # baseline error minus this model's, paired by row, on `decided_by`
    coverage: list[Coverage]  # first the check on `decided_by`
    diagnostics: ClassDiagnostics | RegressionDiagnostics  # on `decided_by`
    tuning: Tuning | None
    ensemble: Ensemble | None  # None for a single learner

    @property
    def headline(self) -> Scores:
        return self.scores[self.decided_by]

    @property
    def size_param(self) -> str:
        """The param that limits an ensemble's members."""
        return "max_estimators" if self.params["n_estimators"] == "auto" else "n_estimators"

    @property
    def too_few_members(self) -> Sufficiency | None:
        """What more members would gain, if that is worth advising."""
        if not self.ensemble or self.ensemble.sufficiency.enough:
            return None
        scores = self.scores["oob"]
        flawless = scores.error.value <= FLAWLESS * scores.baseline["error"].value
        return None if flawless else self.ensemble.sufficiency


class Difference(Result):
    """The error of `model` minus the best model's, paired by row."""

    model: str
    rows: int
    error: Estimate

    @property
    def is_clear(self) -> bool:
        return self.error.lower > 0


class WildRow(Result):
    place: str  # in the user's file, as messages name it
    actual: float
    predicted: float  # by the best model, held out; NaN without a vote


class WildRows(Result):
    """The very few rows, if any, that hold nearly all of the target's spread or of the error."""

    of: Literal["spread", "error"]
    rows: list[WildRow]  # the furthest first
    share: float  # of the sum of squares
    low: float  # the range of the other rows' targets
    high: float


class Evaluation(Result):
    """What oob-evaluate found."""

    task: Literal["classification", "regression"]
    classes: list[str]  # empty for regression
    level: float  # of prediction intervals and sets
    resampled: Literal["rows", "groups", "blocks of time"]  # behind the headline's intervals
    models: dict[str, ModelEvaluation]  # in the order of params.yaml
    best: str
    differences: list[Difference]  # every other model, the runner-up first
    wild: WildRows | None = None  # None for classes, and in older results

    def metrics(self) -> dict[str, dict[str, float]]:
        """The flat numbers of metrics.json, by model. Those that are NaN are left out."""
        return {name: _flatten(model) for name, model in self.models.items()}


class Dependence(Result):
    """The mean prediction as one input is set to each of `values`."""

    column: str
    kind: Literal["number", "category"]
    values: list[float] | list[str]
    mean: list[list[float]]  # [value][output]: one output for regression, else one per class


class ModelExplanation(Result):
    # column, permutation, permutation_se, impurity, impurity_oob; largest permutation first
    importance: Table
    groups: Table | None  # column (the group's name), permutation, permutation_se
    refits: int  # a single learner has no OOB rows, so it is measured on this many refits; else 0
    dependence: list[Dependence]  # of the most important inputs, in that order


class SingleColumn(Result):
    """The held-out error of a small tree that sees one column only."""

    column: str
    error: float
    baseline: float


class CorrelatedPair(Result):
    first: str
    second: str
    correlation: float  # Spearman's
    grouped: bool  # whether one of `importance.groups` already holds both


class Explanation(Result):
    """What the importance stage found."""

    loss: Literal["squared", "zero_one"]  # the unit of permutation importance
    models: dict[str, ModelExplanation]
    single_columns: list[SingleColumn]  # of the most important inputs, lowest error first
    correlated: list[CorrelatedPair]  # |correlation| >= 0.9, strongest first, at most 20


def as_table(frame: Any, index: str | None = None) -> Table:
    """A DataFrame's columns, led by its index if that is given a name."""
    return (frame.rename_axis(index).reset_index() if index else frame).to_dict("list")


def _flatten(model: ModelEvaluation) -> dict[str, float]:
    numbers: dict[str, float] = {"members": model.members}
    for source, scores in model.scores.items():
        numbers |= {f"{source}_{name}": metric.value for name, metric in scores.metrics.items()}
        numbers[f"{source}_error_lower"] = scores.error.lower
        numbers[f"{source}_error_upper"] = scores.error.upper
    numbers["baseline_error"] = model.headline.baseline["error"].value
    if "test" in model.scores:
        numbers["test_baseline_error"] = model.scores["test"].baseline["error"].value
    kind = "set" if isinstance(model.diagnostics, ClassDiagnostics) else "interval"
    for check in model.coverage:
        prefix = f"{check.source}_{kind}"
        if check.source == "last_fifth" and check.calibrated_on != "last_fifth":
            prefix += f"_from_{check.calibrated_on}"
        numbers[f"{prefix}_coverage"] = check.covered
        numbers[f"{prefix}_{'size' if kind == 'set' else 'width'}"] = check.size
    if model.tuning:
        numbers["candidates"] = len(model.tuning.candidates["loss"])
    if ensemble := model.ensemble:
        numbers |= {
            "oob_coverage": model.scores["oob"].coverage,
            "oob_share": ensemble.oob_share,
            "oob_share_expected": ensemble.expected_oob_share,
            "prediction_variance": ensemble.curve["prediction_variance"][-1],
            "textbook_variance": ensemble.textbook_variance,
            "excess_loss": ensemble.sufficiency.excess,
            "members_needed": ensemble.sufficiency.needed,
        }
        if law := ensemble.variance_law:
            numbers |= {"rho": law.rho, "sigma2": law.sigma2}
        if jackknife := ensemble.jackknife:
            numbers["jackknife_se"] = jackknife.median_se
            numbers["jackknife_members_needed"] = jackknife.members_needed
    return {name: value for name, value in numbers.items() if math.isfinite(value)}
