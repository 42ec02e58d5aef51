# @package _global_
# The DSF paper's Figure 5: accuracy over the weights of sparsity and of ADO.
defaults:
  - override /model: dsf
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.alpha: 0.01,0.1,1,10,100
      model.beta: 0.3,3,30,300,3000
