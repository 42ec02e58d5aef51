# 1-NN under the geodesic flow kernel (Gong et al. 2012).
_target_: lightning_da.GFKModule
n_components: 20  # the dimension of the subspaces
normalize: true   # scale rows to unit length before and after projecting
