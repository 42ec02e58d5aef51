# The features of several backbones, side by side.
defaults:
  - _images
  - _self_

features: null
parts: [resnet50, dinov2_small]  # presets, timm:NAME or hf:NAME
