# @package _global_
defaults:
  - _benchmark
  - _self_
  - override /backbone: surf

data:
  name: office_caltech10
