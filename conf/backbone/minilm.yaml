# 384 features a text, of sentence-transformers/all-MiniLM-L6-v2.
defaults:
  - _texts
  - _self_

features: minilm  # the features' name, which is also their folder under a benchmark
