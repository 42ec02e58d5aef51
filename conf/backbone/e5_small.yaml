# 384 features a text, of intfloat/e5-small-v2 with its prefix "query: ".
defaults:
  - _texts
  - _self_

features: e5_small  # the features' name, which is also their folder under a benchmark
