_target_: lightning_da.metrics.DWMD
order: 5
psi: 0.1
c: 0.05
beta: 1.0
reduction: mean           # or sum, l2
weighting: one_class_svm  # or trimmed_mean
nu: 0.1
floor: 0.05
refresh_every: 25
