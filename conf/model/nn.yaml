# No adaptation: 1-NN on the preprocessed features.
_target_: lightning_da.NearestNeighbourModule
