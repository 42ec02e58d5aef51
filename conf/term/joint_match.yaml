# @package model.terms.joint_match
# A metric on the outer product of the last hidden layer and the logits, as in RTN.
_target_: lightning_da.terms.JointMatch
metric:
  _target_: lightning_da.metrics.MMD
weight: null  # the metric's weight in the loss; by default the metric's own
