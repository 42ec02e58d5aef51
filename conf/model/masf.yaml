# @package _global_
# A reconstruction of MASF (Han et al. 2020) from descriptions of it: sparse filtering with an A-distance.
# It uses no source label until the final 1-NN.
defaults:
  - dsf
  - _self_
  - override /metric: a_distance

model:
  gamma: 0.1
  use_ado: false
  init: random
