# Each stage lists the params and the code it reads, so an edit reruns only what it affects.
stages:
  prepare:
    desc: Read the table, choose rows and columns, set the test rows aside.
    cmd: python src/stage.py prepare
    deps:
      - data/raw
      - src/bagwise/ensemble/limits.py
      - src/bagwise/errors.py
      - src/bagwise/report/results.py
      - src/bagwise/tables
      - src/bagwise/pipeline/data_params.py
      - src/bagwise/pipeline/dataset.py
      - src/bagwise/pipeline/model_params.py
      - src/bagwise/pipeline/params.py
      - src/bagwise/pipeline/paths.py
      - src/bagwise/pipeline/prepare.py
      - src/bagwise/pipeline/stored.py
      - requirements.txt
    params:
      - seed
      - data
    outs:
      - data/prepared

  bootstrap-train:
    desc: Fit every model, with a single learner's folds and the fit that forecasts the last fifth.
    cmd: python src/stage.py bootstrap-train
    deps:
      - data/prepared
      - src/bagwise/ensemble
      - src/bagwise/errors.py
      - src/bagwise/oob/holdout.py
      - src/bagwise/oob/scores.py
      - src/bagwise/oob/search.py
      - src/bagwise/report/results.py
      - src/bagwise/tables
      - src/bagwise/trees
      - src/bagwise/pipeline/data_params.py
      - src/bagwise/pipeline/dataset.py
      - src/bagwise/pipeline/learners.py
      - src/bagwise/pipeline/model_params.py
      - src/bagwise/pipeline/params.py
      - src/bagwise/pipeline/paths.py
      - src/bagwise/pipeline/prepare.py
      - src/bagwise/pipeline/progress.py
      - src/bagwise/pipeline/stored.py
      - src/bagwise/pipeline/train.py
      - src/bagwise/pipeline/training.py
      - requirements.txt
    params:
      - seed
      - models
      - train
    outs:
      - models

  oob-evaluate:
    desc: Score the models on rows they never saw, and pick the best.
    cmd: python src/stage.py oob-evaluate
    deps:
      - data/prepared
      - models
      - src/bagwise/ensemble
      - src/bagwise/errors.py
      - src/bagwise/oob
      - src/bagwise/report/results.py
      - src/bagwise/tables
      - src/bagwise/trees
      - src/bagwise/pipeline/data_params.py
      - src/bagwise/pipeline/dataset.py
      - src/bagwise/pipeline/diagnostics.py
      - src/bagwise/pipeline/evaluate.py
      - src/bagwise/pipeline/model_params.py
      - src/bagwise/pipeline/params.py
      - src/bagwise/pipeline/paths.py
      - src/bagwise/pipeline/prepare.py
      - src/bagwise/pipeline/progress.py
      - src/bagwise/pipeline/stored.py
      - src/bagwise/pipeline/training.py
      - requirements.txt
    params:
      - seed
      - evaluate
    outs:
      - reports/evaluation.json
      - reports/curves:
          cache: false
    metrics:
      - reports/metrics.json:
          cache: false

  importance:
    desc: Find which inputs matter, and how.
    cmd: python src/stage.py importance
    deps:
      - data/prepared
      - models
      - src/bagwise/ensemble
      - src/bagwise/errors.py
      - src/bagwise/oob
      - src/bagwise/report/results.py
      - src/bagwise/tables
      - src/bagwise/trees
      - src/bagwise/pipeline/data_params.py
      - src/bagwise/pipeline/dataset.py
      - src/bagwise/pipeline/importance.py
      - src/bagwise/pipeline/learners.py
      - src/bagwise/pipeline/model_params.py
      - src/bagwise/pipeline/params.py
      - src/bagwise/pipeline/paths.py
      - src/bagwise/pipeline/prepare.py
      - src/bagwise/pipeline/progress.py
      - src/bagwise/pipeline/stored.py
      - src/bagwise/pipeline/training.py
      - requirements.txt
    params:
      - seed
      - importance
    outs:
      - reports/explanation.json
      - reports/importance:
          cache: false

  plot:
    desc: Draw the figures and write the report.
    cmd: python src/stage.py plot
    deps:
      - data/prepared
      - reports/evaluation.json
      - reports/explanation.json
      - src/bagwise/errors.py
      - src/bagwise/report
      - src/bagwise/tables/options.py
      - src/bagwise/tables/summary.py
      - src/bagwise/pipeline/data_params.py
      - src/bagwise/pipeline/model_params.py
      - src/bagwise/pipeline/params.py
      - src/bagwise/pipeline/paths.py
      - src/bagwise/pipeline/plot.py
      - src/bagwise/pipeline/stored.py
      - requirements.txt
    params:  # the report lists every param that shaped it
      - seed
      - data
      - models
      - train
      - evaluate
      - importance
      - plot
    outs:
      - reports/figures
      - reports/report.html

  track:
    desc: Log to MLflow whatever has no finished run yet, then print the results.
    cmd: python src/stage.py track
    always_changed: true
    deps:
      - reports/report.html

plots:
  - reports/curves:
      x: size
      y: error
      x_label: members
  - reports/importance:
      template: bar_horizontal_sorted
      x: permutation
      y: column
