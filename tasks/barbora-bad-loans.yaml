# Which of Barbora's loans go bad? One in nine does, so no leaf needs a bad majority to be a finding.
data: {dataset: barbora}           # 6,181 synthetic loans (J. Rauch, University of Economics, Prague)
target: status
attributes:
  amount: threshold
  payments: threshold
  duration: threshold
  salary: threshold
search:
  criterion: chi2
  n_best: 3
  thresholds: 1
  max_depth: 3
  min_frequency: 1%
  min_leaf: 50
  split_correction: false
quality:
  class: [B, D]                    # not repaid, or running and in debt
  labels: free
  quantifiers:
    above_average: 1               # bad at least twice as often as the average loan
    base: 100                      # and at least 100 bad loans
    fisher: 0.001
  rank_by: f_measure
  leaf_penalty: 0.02
output:
  top: 5
  distinct: prime
validation:
  holdout: 0.3
  group: birth_number              # the table repeats its clients, so a random split would leak
