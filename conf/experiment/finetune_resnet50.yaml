# @package _global_
# NOT RUN: finetune_small scaled up to all of ResNet-50 at 224 pixels, on the six tasks. It needs a GPU.
defaults:
  - office31
  - override /model: dwmd_plus
  - _self_

backbone:
  finetune: true

data:
  batch_size: 64
  num_workers: 8

model:
  backbone_lr: 1.0e-5
  backbone_warmup: 0.3
  mixed_precision: true

trainer:
  max_steps: 2000
