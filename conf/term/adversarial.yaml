# @package model.terms.adversarial
# A domain classifier behind a gradient reversal, as in DANN.
_target_: lightning_da.terms.Adversarial
weight: 0.3  # scales the reversed gradient
width: 256   # the hidden units of the adversary
speed: 3.0   # the adversary's learning rate, as a multiple of the network's
