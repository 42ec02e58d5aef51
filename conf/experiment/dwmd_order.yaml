# @package _global_
# The DWMD paper's Table 4: the number of moments. The paper does not give psi, which sets how fast they fade.
defaults:
  - override /model: dwmd
  - override /data: office31

data:
  source: amazon  # two hard tasks; null runs them all

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric.order: 2,3,4,5,10,20
      metric.psi: 0.1,1.0
