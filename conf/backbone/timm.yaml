# The pooled features of any timm model.
defaults:
  - _images
  - _self_

features: null
library: timm
name: null  # such as resnet18.a1_in1k, or a folder
