# @package _global_
# The DWMD paper's own network: one sigmoid layer as wide as the input.
defaults:
  - override /model: dwmd
  - override /data: office31

model:
  hidden: [input]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: mmd,cmd,dwmd
