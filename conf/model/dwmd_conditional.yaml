# @package _global_
# DWMD within each class, from pseudo-labels. This extension is ours, not the paper's. metric=mmd gives LMMD.
defaults:
  - dwmd
  - _pseudo_labelled
  - _self_

model:
  by_class: true
