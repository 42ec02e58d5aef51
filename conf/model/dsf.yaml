# @package _global_
# Discriminative sparse filtering (Han et al. 2020).
defaults:
  - override /metric: linear_mmd

model:
  _target_: lightning_da.DSFModule
  _convert_: all
  n_components: 100           # the number of learned features
  alpha: 1.0                  # the weight of the target's sparsity
  beta: 30.0                  # the weight of the source's regression (ADO)
  gamma: null                 # the metric's weight; by default one that suits the metric
  metric: ${metric}
  use_sparsity: true          # false leaves out the sparsity term
  use_ado: true               # false leaves out the regression term
  use_metric: true            # false leaves out the metric
  activation: soft_abs        # soft_abs, sigmoid or tanh
  reduction: mean             # mean, or the paper's sum, which grows with the number of rows
  regression_target: one_hot  # one_hot, or the paper's class_number
  ridge: 0.0001               # the regression's penalty
  gradient: exact             # exact, or the paper's printed one
  init: class_means           # how W starts: class_means or random
  signed: auto                # split parts the input into its positive and negative halves; or keep, auto
  optimizer: auto             # lbfgs, adam or sgd; auto takes L-BFGS for a full batch, and else Adam
  lr: null                    # by default 1 for L-BFGS, 0.003 for Adam and 0.1 for SGD
  max_bank_rows: 10000        # 1-NN keeps a sample of about this many source rows; null keeps all
  conditional_weight: 0.0     # adds matching class by class, from pseudo-labels
  label_shift: false          # match in the target's estimated class shares
  unknown: false              # a row may be predicted as unknown

data:
  batch_size: null            # DSF trains on all rows at once, unless you give a number
