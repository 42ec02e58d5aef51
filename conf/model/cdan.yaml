# @package _global_
# Conditional domain-adversarial network with entropy conditioning (Long et al. 2018).
defaults:
  - source_only
  - _pseudo_labelled
  - _self_

model:
  terms:
    conditional_adversarial:
      _target_: lightning_da.terms.ConditionalAdversarial
      weight: 3.0         # scales the reversed gradient
      width: 256          # the hidden units of the adversary
      speed: 1.0          # the adversary's learning rate, as a multiple of the network's
      by_certainty: true  # confident rows count more, as in CDAN+E
