# Joint distribution adaptation (Long et al. 2013), then 1-NN.
_target_: lightning_da.JDAModule
n_components: 100  # the number of dimensions to project to
ridge: 1.0         # the regularisation; the smaller it is, the more the gap between the domains counts
kernel: linear     # primal, linear or rbf
bandwidth: null    # the rbf kernel's width; by default the mean squared distance between rows
normalize: true    # scale rows to unit length before and after projecting
rounds: 10         # the number of fits, each with the target labels that the last one predicts
