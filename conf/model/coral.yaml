# Closed-form correlation alignment (Sun et al. 2016), then 1-NN. For the loss, see metric=coral.
_target_: lightning_da.CORALModule
ridge: 1.0         # added to each covariance, in units of its mean variance
normalize: true    # scale rows to unit length before and after the map
transport: whiten  # whiten, or optimal, which is model=linear_ot
