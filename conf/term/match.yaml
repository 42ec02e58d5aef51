# @package model.terms.match
# A metric on hidden layers, beside any that metric= chooses.
_target_: lightning_da.terms.Match
metric:
  _target_: lightning_da.metrics.DWMD
weight: null  # by default the metric's own
layers: null  # by default all hidden layers; output is the class probabilities
