# @package _global_
# The six tasks of ImageCLEF-DA, on ResNet-50 features.
defaults:
  - override /data: imageclef
