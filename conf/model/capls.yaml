# Confidence-aware pseudo-label selection (Wang et al. 2019).
_target_: lightning_da.CAPLSModule
n_components: 128    # the number of dimensions to project to
pca_components: 512  # the principal components to keep first; null skips that step
rounds: 10           # the rounds of choosing pseudo-labels, after a fit on the source alone
ridge: 1.0           # the projection's regularisation
