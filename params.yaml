# Edit, then run `dvc repro`. docs/params.md lists every key.
seed: 0

data:
  file: data/raw/diabetes.csv
  target: progression

models:
  tree:
    method: single
    max_depth: 4
  bagging:
    method: bagging
    learner: tree  # or linear, logistic, naive_bayes, svm, knn, neural_network
    n_estimators: 200  # or auto
  forest:
    method: forest
    n_estimators: 200
    min_samples_leaf: 1  # a list such as [1, 5, 20] is searched by out-of-bag loss

train:
  folds: 10  # cross-validation of a single learner

evaluate:
  level: 0.9  # of prediction intervals and sets

importance:
  groups: {}  # columns shuffled together, such as {cholesterol: [s1, s2, s3, s4]}

plot:
  top: 20  # inputs shown in the importance figures

track:
  experiment: bagwise

compute:  # changes no result, so it reruns nothing
  threads: null  # all cores
  scheduler: null  # a Dask scheduler's address
