# @package model.terms.match
# A metric on hidden layers, beside any that metric= chooses.
_target_: lightning_da.terms.Match
metric:
  _target_: lightning_da.metrics.DWMD
weight: null  # the metric's weight in the loss; by default the metric's own
layers: null  # the layers to match; by default all hidden ones. output is the class probabilities
