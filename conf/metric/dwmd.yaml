# Dimensional weighted orderwise moment discrepancy (Wei et al. 2020).
_target_: lightning_da.metrics.DWMD
order: 5                  # the highest moment that is compared
psi: 0.1                  # how fast the higher moments fade
c: 0.05                   # the gap at which a term reaches half of its maximum
beta: 1.0                 # the gaps' exponent, at most 1
reduction: mean           # how the columns become one number: mean, sum or l2
weighting: one_class_svm  # how outliers are found: one_class_svm or trimmed_mean
nu: 0.1                   # the share of rows that are taken as outliers
floor: 0.05               # the least weight of a column
refresh_every: 25         # in training, the column weights are kept for this many steps
