# @package _global_
# The DWMD paper's Figure 3b: the exponent beta.
defaults:
  - override /model: dwmd
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric.beta: 0.5,0.8,1.0
