# @package model.terms.confusion
# Minimum class confusion on the target.
_target_: lightning_da.terms.ClassConfusion
weight: 1.0  # the term's weight in the loss
