# A reconstruction of GSMAX (Han et al. 2021) from its abstract: softmax regression with several units a class.
_target_: lightning_da.GSMAXModule
units: 3         # the softmax units of each class
smoothness: 0.1  # the weight of information maximisation on the target
ridge: 1.0e-5    # the penalty on the weights
iterations: 100  # the iterations of L-BFGS, first on the source alone and then on the whole loss
