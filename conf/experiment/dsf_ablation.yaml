# @package _global_
# The DSF paper's Table 4, which uses data=imageclef.
# The start is random, because the default one uses source labels even when ADO is off.
defaults:
  - override /model: dsf
  - override /data: office31

model:
  init: random

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.use_metric: false,true
      model.use_ado: false,true
