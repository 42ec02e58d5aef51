# Joint distribution adaptation (Long et al. 2013), then 1-NN.
_target_: lightning_da.JDAModule
n_components: 100
ridge: 1.0
kernel: linear   # or primal, rbf
bandwidth: null  # for rbf; by default the mean squared distance between rows
normalize: true  # rows of unit length before and after projecting
rounds: 10
