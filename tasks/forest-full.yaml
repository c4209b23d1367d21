# The 2007 experiment on all 581,012 rows of Covertype, at its largest setting.
# Covertype is copyright Jock A. Blackard and Colorado State University.
data: {dataset: covertype}
target: Cover_Type
attributes:                        # the numbers of intervals are fitted: see docs/experiments.md
  Elevation: {equal_width: 10}
  Slope: {equal_width: 5}
  Horizontal_Distance_To_Hydrology: {equal_width: 9}
  Vertical_Distance_To_Hydrology: {equal_width: 6}
  Horizontal_Distance_To_Fire_Points: {equal_width: 7}
  Wilderness_Area1: each
  Wilderness_Area2: each
  Wilderness_Area4: each
search:
  branching: siblings              # a step splits all open children of one split by one attribute
  criterion: chi2
  n_best: 4
  max_depth: 3                     # also the number of steps, as max_steps is not set
  min_frequency: 100
  min_purity: 0.8
  min_leaf: 1
  split_correction: false
quality:
  quantifiers: {f_measure: 0.67}  # the true F-measure, which is the accuracy here
  leaf_penalty: 0                  # as published, size does not count
output:
  reduce: none                     # trees are listed as grown
