# @package _global_
# The DWMD paper's Table 5: with and without the weights of the columns.
defaults:
  - override /model: dwmd
  - override /data: office31

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: smd,dwmd
