# @package _global_
# DSF with its paper's weights: the printed optimiser and gradient against the default ones.
defaults:
  - override /model: dsf_paper
  - override /data: office31

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.optimizer: sgd,lbfgs
      model.gradient: printed,exact
