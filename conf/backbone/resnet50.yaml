# 2048 pooled features of torchvision's first ImageNet ResNet-50.
defaults:
  - _images
  - _self_

features: resnet50  # the features' name, which is also their folder under a benchmark
