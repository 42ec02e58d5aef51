# @package _global_
# Discriminative sparse filtering (Han et al. 2020).
defaults:
  - override /metric: linear_mmd

model:
  _target_: lightning_da.DSFModule
  _convert_: all
  n_components: 100
  alpha: 1.0                  # target sparsity
  beta: 30.0                  # source regression (ADO)
  gamma: null                 # the metric; by default a weight that suits it
  metric: ${metric}
  use_sparsity: true
  use_ado: true
  use_metric: true
  activation: soft_abs        # or sigmoid, tanh
  reduction: mean             # or sum
  regression_target: one_hot  # or class_number
  ridge: 0.0001
  gradient: exact             # or printed
  init: class_means           # or random
  signed: auto                # or split, keep
  optimizer: auto             # L-BFGS for a full batch, else Adam; or lbfgs, adam, sgd
  lr: null
  max_bank_rows: 10000        # 1-NN samples a larger source; null keeps all
  conditional_weight: 0.0     # matching class by class, from pseudo-labels
  label_shift: false          # match in the target's estimated class shares
  unknown: false              # a row may be predicted as unknown

data:
  batch_size: null
