# @package _global_
# Domain-adversarial network (Ganin et al. 2016).
defaults:
  - _layers
  - _self_

model:
  _target_: lightning_da.DANNModule
  adversarial_weight: 0.3   # scales the reversed gradient
  discriminator_width: 256  # the hidden units of the domain classifier
  discriminator_speed: 3.0  # its learning rate, as a multiple of the network's
