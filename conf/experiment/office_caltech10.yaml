# @package _global_
# The twelve tasks of Office-Caltech10, on SURF features.
defaults:
  - override /data: office_caltech10
