# @package _global_
# Each domain as the target of all the others together. Also try data=office_caltech10.
defaults:
  - override /data: office31

data:
  source: others

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: nn,source_only,dwmd,dsf,spl
