# @package _global_
# What the presets that lean on the target's predictions share: a classifier that is sure before they count fully.
model:
  lr: 0.003     # Adam's learning rate
  ramp: linear  # how the terms' weights rise from 0

batch_size_for:
  finetune_False: 128  # the default of data.batch_size when no backbone is tuned
