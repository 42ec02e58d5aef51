# @package _global_
# The hidden-layer network, trained together with the image backbone beneath it.
defaults:
  - override /metric: dwmd

model:
  _target_: lightning_da.FineTuningModule
  _convert_: all
  backbone_lr: 1.0e-5   # for the pretrained layers
  lr: 0.001             # for the new layers
  min_crop: 0.5         # the least of an image's area that a random crop keeps; 1 is no cropping
  flip: true            # mirror half of the training images
  hidden: [256]
  activation: sigmoid   # or relu
  metric: ${metric}
  metric_weight: null   # by default the metric's own
  matched_layers: null  # by default all hidden layers; output is the class probabilities
  ramp: sigmoid         # or linear, none
  ramp_steps: null      # by default the whole of training
  dropout: 0.5
  weight_decay: 0.0001  # for the new layers
  schedule: cosine      # or constant

backbone:
  finetune: true

data:
  batch_size: 32
