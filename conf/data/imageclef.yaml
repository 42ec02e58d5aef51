# @package _global_
# ImageCLEF-DA: three domains of photos, with 12 classes.
defaults:
  - _benchmark
  - _self_
  - override /backbone: resnet50

data:
  name: imageclef  # the benchmark's name
