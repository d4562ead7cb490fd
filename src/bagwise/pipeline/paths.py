"""Where a project keeps its files, relative to its folder. dvc.yaml names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
RAW = Path("data/raw")

# prepare
PREPARED = Path("data/prepared")
SUMMARY = PREPARED / "summary.json"

# bootstrap-train
MODELS = Path("models")
TRAINING = MODELS / "training"  # what training learned besides the models

# oob-evaluate
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
EVALUATION = REPORTS / "evaluation.json"
CURVES = REPORTS / "curves"  # <model>.csv

# importance
EXPLANATION = REPORTS / "explanation.json"
IMPORTANCE = REPORTS / "importance"  # <model>.csv

# plot
FIGURES = REPORTS / "figures"
REPORT = REPORTS / "report.html"

# The folders that stages empty before they write.
REBUILT = (PREPARED, MODELS, CURVES, IMPORTANCE, FIGURES)


def model_file(name: str) -> Path:
    return MODELS / f"{name}.bagwise"
