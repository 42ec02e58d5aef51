# @package _global_
# The DWMD paper's Table 1. Its other features are backbone=alexnet, and Table 2 is data=imageclef.
# For its CMD row, see dwmd_metrics.
defaults:
  - override /data: office31

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: source_only,tca,gfk,ddc,dan,rtn,dann,dwmd
