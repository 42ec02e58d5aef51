# A reconstruction of GSMAX (Han et al. 2021) from its abstract: softmax regression with several units a class.
_target_: lightning_da.GSMAXModule
units: 3
smoothness: 0.1  # the weight of information maximisation on the target
ridge: 1.0e-5
iterations: 100  # of L-BFGS, first on the source alone and then on the whole loss
