# @package _global_
# The DWMD paper's Table 7: several matched layers, bounded and unbounded.
defaults:
  - override /model: dwmd
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.hidden: "[256],[256,256],[256,256,256]"
      model.activation: sigmoid,relu
      metric: cmd,dwmd
