# @package _global_
# The released name of _pseudo_labelled, which a user's copy of a preset may still list.
defaults:
  - _pseudo_labelled
