# The pooled features of any timm model.
defaults:
  - _images
  - _self_

features: null  # the features have no preset name
library: timm   # the library that loads the network
name: null      # the model's name, such as resnet18.a1_in1k, or its folder
