# @package model.terms.entropy
# The mean entropy of the target's predictions.
_target_: lightning_da.terms.Entropy
weight: 0.1  # the term's weight in the loss
