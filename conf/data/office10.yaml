# @package _global_
# Office-10: the three domains of Office-31, with the 10 classes that Caltech-256 shares.
defaults:
  - _benchmark
  - _self_
  - override /backbone: resnet50

data:
  name: office10  # the benchmark's name
