# @package _global_
# model=dwmd backbone.finetune=true: the network, trained together with the image backbone beneath it.
defaults:
  - dwmd
  - _self_

model:
  _target_: lightning_da.FineTuningModule

backbone:
  finetune: true  # train the backbone too
