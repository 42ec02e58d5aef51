# @package _global_
# The DWMD paper's Table 3: one network, three metrics.
defaults:
  - override /model: dwmd
  - override /data: office10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: mmd,cmd,dwmd
