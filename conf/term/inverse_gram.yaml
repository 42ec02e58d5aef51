# @package model.terms.inverse_gram
# DARE-GRAM: aligns the domains' subspaces, for regression.
_target_: lightning_da.terms.InverseGram
weight: 0.05       # the term's weight in the loss
kept: 0.9          # the share of the variance whose directions are aligned
scale_weight: 1.0  # the weight of the gap between the leading eigenvalues
