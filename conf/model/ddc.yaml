# @package _global_
# Deep domain confusion (Tzeng et al. 2014): the network with linear MMD on one layer.
defaults:
  - _network
  - override /metric: linear_mmd
