# The data and limits of barbora.yaml, with every leaf free to split on its own.
data: {dataset: barbora}           # 6,181 synthetic loans (J. Rauch, University of Economics, Prague)
target: status
attributes:                        # the numbers of intervals are fitted: see docs/experiments.md
  amount: {equal_width: 10}
  district: each
  duration: each
  salary: {equal_width: 5}
search:
  branching: node                  # each leaf chooses among its own candidates
  criterion: chi2
  n_best: 4
  max_depth: 4
  min_frequency: 61
  min_purity: 0.8
  min_leaf: 1
  split_correction: false
quality:
  quantifiers: {f_measure: 0.82}
  leaf_penalty: 0                  # the best fit to the training rows
output:
  distinct: none                   # the plain ranking
