# @package model.terms.conditional_adversarial
# A domain classifier on the outer product of features and class probabilities, as in CDAN.
_target_: lightning_da.terms.ConditionalAdversarial
weight: 3.0         # scales the reversed gradient
width: 256          # the hidden units of the adversary
speed: 1.0          # the adversary's learning rate, as a multiple of the network's
by_certainty: true  # confident rows count more, as in CDAN+E
