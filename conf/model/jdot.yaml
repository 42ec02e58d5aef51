# @package _global_
# Deep joint distribution optimal transport (Damodaran et al. 2018).
defaults:
  - source_only
  - _later
  - _self_

model:
  terms:
    joint_transport:
      _target_: lightning_da.terms.JointTransport
      weight: 0.5
      distance_weight: 0.1
