# Mine one part of a table: the larger loans that run for four or five years.
# `etree classify` gives no class to a row outside this part.
data: {dataset: barbora}
target: status
attributes: [amount, payments, salary, duration]
where:
  duration: [48, 60]       # any of these values
  amount: {min: 100000}    # both ends of a range are included
quality: {rank_by: f_measure}
