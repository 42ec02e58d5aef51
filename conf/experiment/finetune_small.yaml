# @package _global_
# Fine-tuning at a size that one CPU core can run: the last stage of ResNet-18, at 112 pixels, from amazon to webcam.
defaults:
  - office31
  - override /model: dwmd_plus
  - override /backbone: timm
  - _self_

backbone:
  name: resnet18.a1_in1k
  image_size: 112
  finetune: true

data:
  source: amazon
  target: webcam

model:
  backbone_lr: 1.0e-4
  backbone_warmup: 0.3
  tuned_blocks: 2
  mixed_precision: true

trainer:
  max_steps: 300
