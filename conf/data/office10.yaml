# @package _global_
defaults:
  - _benchmark
  - _self_
  - override /backbone: resnet50

data:
  name: office10
