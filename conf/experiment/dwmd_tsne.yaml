# @package _global_
# The DWMD paper's Figure 2: the hidden features of amazon and dslr under CMD and DWMD.
defaults:
  - override /model: dwmd
  - override /data: office31

data:
  source: amazon
  target: dslr

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: cmd,dwmd
