# 4096 features of torchvision's ImageNet AlexNet.
defaults:
  - _images
  - _self_

features: alexnet  # the features' name, which is also their folder under a benchmark
