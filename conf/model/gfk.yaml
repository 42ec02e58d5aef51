# 1-NN under the geodesic flow kernel (Gong et al. 2012).
_target_: lightning_da.GFKModule
n_components: 20
normalize: true  # rows of unit length before and after projecting
