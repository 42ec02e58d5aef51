# @package model.terms.class_match
# A metric within each class, from pseudo-labels.
_target_: lightning_da.terms.ClassMatch
metric:
  _target_: lightning_da.metrics.DWMD
weight: null  # the metric's weight in the loss; by default the metric's own
layers: null  # the layers to match; by default all hidden layers
