# @package _global_
# Deep joint distribution optimal transport (Damodaran et al. 2018).
defaults:
  - source_only
  - _pseudo_labelled
  - _self_

model:
  terms:
    joint_transport:
      _target_: lightning_da.terms.JointTransport
      weight: 0.5           # the term's weight in the loss
      distance_weight: 0.1  # the weight of the squared distance, beside the cross-entropy
