"""The DVC stages, MLflow tracking and project set-up."""
