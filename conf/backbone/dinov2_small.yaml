# 384 CLS features of facebook/dinov2-small.
defaults:
  - _images
  - _self_

features: dinov2-small  # the features' name, which is also their folder under a benchmark
