# @package model.terms.conditional
# Matching class by class, from pseudo-labels.
_target_: lightning_da.terms.Conditional
weight: 1.0  # the term's weight in the loss
