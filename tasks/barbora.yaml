# The Barbora experiment of 2007, at its largest setting.
data: {dataset: barbora}           # 6,181 synthetic loans (J. Rauch, University of Economics, Prague)
target: status
attributes:                        # the numbers of intervals are fitted: see docs/experiments.md
  amount: {equal_width: 10}
  district: each
  duration: each
  salary: {equal_width: 5}
search:
  branching: siblings              # a step splits all open children of one split by one attribute
  criterion: chi2
  n_best: 4
  max_depth: 4                     # also the number of steps, as max_steps is not set
  min_frequency: 61
  min_purity: 0.8
  min_leaf: 1
  split_correction: false
quality:
  quantifiers: {f_measure: 0.79}  # the true F-measure, which is the accuracy here
  leaf_penalty: 0                  # as published, size does not count
output:
  reduce: none                     # trees are listed as grown
