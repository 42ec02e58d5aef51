# @package model.terms.inverse_gram
# DARE-GRAM: aligns the domains' subspaces, for regression.
_target_: lightning_da.terms.InverseGram
weight: 0.05
kept: 0.9
scale_weight: 1.0
