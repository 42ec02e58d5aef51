# 768 CLS features of facebook/dinov2-base.
defaults:
  - _images
  - _self_

features: dinov2-base  # the features' name, which is also their folder under a benchmark
