# @package _global_
# Conditional domain-adversarial network with entropy conditioning (Long et al. 2018).
defaults:
  - source_only
  - _later
  - _self_

model:
  terms:
    conditional_adversarial:
      _target_: lightning_da.terms.ConditionalAdversarial
      weight: 3.0
      width: 256
      speed: 1.0
      by_certainty: true
