# @package _global_
# dwmd_conditional, and information maximisation over the classes that the target seems to have.
defaults:
  - dwmd_conditional
  - _self_

model:
  terms:
    partial_information:
      _target_: lightning_da.terms.PartialInformation
      weight: 1.0     # the term's weight in the loss
      threshold: 0.2  # a class predicted this often, beside a typical class, keeps half of its share
