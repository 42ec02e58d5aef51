# @package _global_
# Office-31: amazon, dslr and webcam, with 31 classes.
defaults:
  - _benchmark
  - _self_
  - override /backbone: resnet50

data:
  name: office31  # the benchmark's name
