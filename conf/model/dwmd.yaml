# @package _global_
# A classifier whose hidden layer is matched across domains (Wei et al. 2020).
defaults:
  - _network
  - override /metric: dwmd
