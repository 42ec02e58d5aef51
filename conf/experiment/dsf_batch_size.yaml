# @package _global_
# The DSF paper's section 5.1: mini-batches against the full batch, all with Adam.
defaults:
  - override /model: dsf
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

model:
  optimizer: adam

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.batch_size: 16,64,256,1024,null
