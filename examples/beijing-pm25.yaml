# Daily PM2.5 in Beijing from other pollutants, after Xue Wei's Python machine-learning textbook.
# Copy 北京市空气质量数据.xlsx to data/raw/ and this file over params.yaml, then run `dvc repro`.
# docs/studies.md says where the file is published.
seed: 0

data:
  file: data/raw/北京市空气质量数据.xlsx
  target: PM2.5
  columns: [SO2, CO, NO2, O3]  # with only [SO2, CO], the forest loses
  missing: [0]
  drop_incomplete: all
  filters:
    - {column: PM2.5, max: 200}
    - {column: SO2, max: 20}
  forecast: false  # the aim is to explain a day from its other readings

models:
  tree:
    method: single
    max_depth: 5
  bagging:
    method: bagging
    n_estimators: 199
    max_depth: 5
  forest:
    method: forest
    n_estimators: 199
    max_features: sqrt

train:
  folds: 10

evaluate:
  level: 0.9

importance:
  groups: {}

plot:
  top: 20

track:
  experiment: beijing-pm25
