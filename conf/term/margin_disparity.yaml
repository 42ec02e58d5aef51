# @package model.terms.margin_disparity
# A second head that agrees with the first on the source and differs on the target, as in MDD.
_target_: lightning_da.terms.MarginDisparity
weight: 1.0  # scales the reversed gradient
width: 256   # the hidden units of the adversary
speed: 1.0   # the adversary's learning rate, as a multiple of the network's
margin: 1.0  # how much agreeing on the source counts; the paper's gamma
