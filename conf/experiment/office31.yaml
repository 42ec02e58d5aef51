# @package _global_
# The six tasks of Office-31, on ResNet-50 features.
defaults:
  - override /data: office31
