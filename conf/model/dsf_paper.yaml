# @package _global_
# DSF by the recipe printed in its paper: 200 steps of gradient descent on summed losses.
defaults:
  - dsf
  - _self_

model:
  alpha: 0.1
  beta: 1.0e-5
  gamma: 1.0
  reduction: sum
  regression_target: class_number
  ridge: 1.0e-8
  gradient: printed
  init: random
  signed: keep
  optimizer: sgd
