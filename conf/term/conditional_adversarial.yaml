# @package model.terms.conditional_adversarial
# A domain classifier on the outer product of features and class probabilities, as in CDAN.
_target_: lightning_da.terms.ConditionalAdversarial
weight: 3.0         # scales the reversed gradient
width: 256
speed: 1.0          # its learning rate over the network's
by_certainty: true  # confident rows count more, as in CDAN+E
