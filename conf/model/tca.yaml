# Transfer component analysis (Pan et al. 2011), then 1-NN.
_target_: lightning_da.TCAModule
n_components: 30  # the number of dimensions to project to
ridge: 1.0        # the regularisation; the smaller it is, the more the gap between the domains counts
kernel: primal    # primal, linear or rbf
bandwidth: null   # the rbf kernel's width; by default the mean squared distance between rows
normalize: true   # scale rows to unit length before and after projecting
