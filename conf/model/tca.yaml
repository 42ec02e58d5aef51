# Transfer component analysis (Pan et al. 2011), then 1-NN.
_target_: lightning_da.TCAModule
n_components: 30
ridge: 1.0
kernel: primal   # or linear, rbf
bandwidth: null  # for rbf; by default the mean squared distance between rows
normalize: true  # rows of unit length before and after projecting
