# @package _global_
# The DSF paper's open question: other metrics in the place of its linear MMD.
defaults:
  - override /model: dsf
  - override /data: office31

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: none,linear_mmd,mmd,cmd,coral,dwmd,smd,a_distance
