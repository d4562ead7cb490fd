# Will a horse with colic live? After chapter 7 of Harrington's "Machine Learning in Action".
# Copy horseColicTraining2.txt and horseColicTest2.txt to data/raw/ and this file over params.yaml,
# then run `dvc repro`. docs/studies.md says where the files are published.
seed: 0

data:
  file: data/raw/horseColicTraining2.txt
  test_file: data/raw/horseColicTest2.txt
  header: false
  names: [
    surgery, age, rectal_temperature, pulse, respiratory_rate, temperature_of_extremities,
    peripheral_pulse, mucous_membranes, capillary_refill_time, pain, peristalsis,
    abdominal_distension, nasogastric_tube, nasogastric_reflux, nasogastric_reflux_ph,
    rectal_exam_feces, abdomen, packed_cell_volume, total_protein, abdominocentesis_appearance,
    abdominocentesis_total_protein, outcome
  ]
  target: outcome  # 1 lived, -1 died
  task: classification
  # Every 0 is a missing value, but the book leaves them as numbers. To differ, add `missing: [0]`.

models:
  tree:
    method: single
  bagging:
    method: bagging
    n_estimators: 10
    voting: hard
  forest:
    method: forest
    n_estimators: 200

train:
  folds: 10

evaluate:
  level: 0.9

importance:
  groups: {}

plot:
  top: 21

track:
  experiment: horse-colic
