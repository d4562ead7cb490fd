"""MLflow: where the store is, what a run holds, how it is logged, and the UI."""
