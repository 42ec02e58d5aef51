# Confidence-aware pseudo-label selection (Wang et al. 2019).
_target_: lightning_da.CAPLSModule
n_components: 128
pca_components: 512  # or null
rounds: 10           # of selection, after a fit on the source alone
ridge: 1.0
