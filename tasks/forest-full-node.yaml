# The data and limits of forest-full.yaml, with every leaf free to split on its own.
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
  branching: node                  # each leaf chooses among its own candidates
  criterion: chi2
  n_best: 4
  max_depth: 3
  min_frequency: 100
  min_purity: 0.8
  min_leaf: 1
  split_correction: false
quality:
  quantifiers: {f_measure: 0.685}
  leaf_penalty: 0                  # the best fit to the training rows
output:
  distinct: none                   # the plain ranking
