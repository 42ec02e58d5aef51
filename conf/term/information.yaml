# @package model.terms.information
# Information maximisation on the target.
_target_: lightning_da.terms.Information
weight: 1.0  # the term's weight in the loss
