# The pooled features of any vision model or text encoder of Hugging Face's transformers.
defaults:
  - _images
  - _self_

features: null
library: hf
name: null  # such as facebook/dinov2-base, or a folder
