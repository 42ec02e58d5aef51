# @package _global_
# The six tasks of Office-10, on ResNet-50 features.
defaults:
  - override /data: office10
