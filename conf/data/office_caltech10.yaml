# @package _global_
# Office-Caltech10: Office-10, and caltech as a fourth domain.
defaults:
  - _benchmark
  - _self_
  - override /backbone: surf

data:
  name: office_caltech10  # the benchmark's name
