# 4096 features of torchvision's ImageNet AlexNet.
defaults:
  - _images
  - _self_

features: alexnet
