# @package _global_
# Deep adaptation network (Long et al. 2015): multi-kernel MMD on the hidden layer and on the classifier's output.
defaults:
  - _network
  - _self_
  - override /metric: mmd

model:
  matched_layers: [0, output]
