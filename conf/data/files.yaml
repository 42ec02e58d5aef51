# @package _global_
# Your own tables, arrays or images.
defaults:
  - override /model: auto  # the estimator's default too

data:
  _target_: lightning_da.Files
  _convert_: all
  source: null         # the labelled file or folder, or a list to use together
  target: null         # the file or folder to adapt to, or a list to take in turn
  label: null          # the label's column or variable
  id: null             # the column that names each row in the predictions
  exclude: []          # columns that are not features
  groups: null         # the column that says what a row is of, such as a patient; by default inferred; or none
  weights: null        # the column that says how much a source row counts
  task: auto           # labels with fractions are a quantity; or classification, regression
  answers: null        # to_label.csv, filled in
  classes: []          # new classes that the answers may name; or with no source, all names
  missing: auto        # fills gaps and flags common ones; or refuse, median, mean
  wild: fill           # with missing=auto, takes -9999 or another far-off cell for a gap; or keep
  shift: unknown       # for model=auto, what moved: measurement (the instrument) or population
  preprocess: auto     # scales columns whose scales call for it; or none, l2, row_sum, zscore, standardize, rescale, snv, savgol
  balanced: false      # true draws the source's classes equally often, which favours rare ones
  backbone: ${backbone}
  # One table that holds the domains, in place of target.
  domain: null         # the column that tells them apart
  source_domain: []    # by default all but the target
  target_domain: []    # by default each in turn
  # Where a column's type is guessed wrongly.
  numeric: []
  categorical: []
  dates: []
  text: []
  spellings: auto      # of values that differ only in letter case; or merge, keep
  rules: 3             # 1 takes every column as a number and guesses nothing, as the first release did
  # Needed only where a file does not tell; an error then names the option.
  source_labels: null  # a file of labels, for .npy features
  target_labels: null
  variable: null       # the features' variable in a MATLAB or .npz file, or [source's,target's]
  header: null         # true or false
  sheet: null
  encoding: null       # of text that is not Unicode, such as cp1252
  decimal: null        # point or comma
  date_order: null     # day_first or month_first
  image_root: null     # where the images of a list file are
  samples_in: null     # rows or columns
