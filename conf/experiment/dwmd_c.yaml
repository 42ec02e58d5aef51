# @package _global_
# The DWMD paper's Figure 3a: the constant C.
defaults:
  - override /model: dwmd
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric.c: 0.01,0.03,0.05,0.07,0.1,0.5,1.0
