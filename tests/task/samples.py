"""Valid tasks that between them use every section and shorthand."""

HEAD = "data: loans.csv\ntarget: status\n"

FULL_TASK = (
    HEAD
    + """\
weights: w
attributes:
  amount: {equal_width: 10}
  district: each
  age:
  salary: {cuts: [8000, 9500.5], merge: chi2}
  job: {groups: {manual: [smith, miner], desk: clerk}}
  grade: {ordered: [low, mid, high], split: threshold}
  height: {fuzzy: {short: [-inf, -inf, 160, 170], tall: [160, 170, inf, inf]}}
  score: mdl
where:
  region: north
  year: {min: 1995, max: 1997}
  kind: [a, b]
conditions: {attributes: [sex, {age: {equal_frequency: 3}}], min_frequency: 50}
search:
  n_best: all
  max_depth: none
  min_frequency: 2.5%
  min_purity: 80%
  require: amount
  forbid: [job]
  memory_limit: 2GB
  time_limit: 5min
quality:
  class: D
  quantifiers: {f_measure: {min: 0.5, beta: 2}, fisher: 0.05, a+b: {max: 900}, recall: }
  class_weight: {A: 1, D: 3}
  within: 5%
output: {top: all, reduce: none, distinct: root}
validation: {folds: 5, group: client}
"""
)

SAMPLES = [
    HEAD,
    FULL_TASK,
    HEAD + "search:\nquality:\nattributes: [a, {b: binary}]\nvalidation: {test: later.csv}",
    HEAD + "search: {preset: c45, prune: pessimistic}\nquality: {costs: {D: {A: 5}}, class_weight: balanced}",
    HEAD + "search: {preset: cart, prune: {method: cost_complexity, alpha: 0}}\nattributes: {a: {fuzzy: 3}}",
    "data: {url: 'postgresql://localhost/bank', table: loans, missing: NA, types: {zip: text}}\ntarget: y",
]
