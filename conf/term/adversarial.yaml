# @package model.terms.adversarial
# A domain classifier behind a gradient reversal, as in DANN.
_target_: lightning_da.terms.Adversarial
weight: 0.3  # scales the reversed gradient
width: 256
speed: 3.0   # its learning rate over the network's
