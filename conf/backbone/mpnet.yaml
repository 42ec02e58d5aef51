# 768 features a text, of sentence-transformers/all-mpnet-base-v2.
defaults:
  - _texts
  - _self_

features: mpnet  # the features' name, which is also their folder under a benchmark
