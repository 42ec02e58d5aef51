# Linear optimal transport (Flamary et al. 2019), then 1-NN: CORAL with the map that moves the rows least.
defaults:
  - coral
  - _self_

transport: optimal
