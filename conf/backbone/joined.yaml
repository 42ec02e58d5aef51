# The features of several backbones, side by side.
defaults:
  - _images
  - _self_

features: null  # the features have no preset name
parts: [resnet50, dinov2_small]  # the backbones to join: presets, timm:NAME or hf:NAME
