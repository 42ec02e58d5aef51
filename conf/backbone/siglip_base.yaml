# 768 pooled features of google/siglip-base-patch16-224, which also embeds class names.
defaults:
  - _images
  - _self_

features: siglip-base  # the features' name, which is also their folder under a benchmark
