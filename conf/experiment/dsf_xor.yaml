# @package _global_
# The DSF paper's Figure 2: ADO alone makes XOR linearly separable in two features.
defaults:
  - override /model: dsf
  - override /data: xor

model:
  n_components: 2
  use_sparsity: false
  use_metric: false
  init: random
