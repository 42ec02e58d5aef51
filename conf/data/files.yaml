# @package _global_
# Your own tables, arrays, series, images or sounds.
defaults:
  - override /model: auto  # the estimator's default too

data:
  _target_: lightning_da.Files
  _convert_: all
  source: null         # the labelled file or folder, or a list to use together
  target: null         # the file or folder to adapt to, or a list to take in turn; without it, a folder of domain/class/file leaves each domain out in turn
  label: null          # the label's column or variable; by default one called label, labels or class
  id: null             # the column that names each row in the predictions
  exclude: []          # columns that are not features
  groups: null         # the column that says what a row is of, such as a patient; by default inferred; or none
  weights: null        # the column that says how much a source row counts
  task: auto           # classification or regression; auto takes labels with fractions for a quantity
  answers: null        # a to_label.csv that you have filled in, a list of them, or the folder of the run that asked
  classes: []          # new classes that the answers may name; with no source, the names of all classes
  missing: auto        # auto fills gaps and flags common ones; or median, mean, refuse
  wild: fill           # fill takes -9999 or another far-off cell for a gap, under missing=auto; or keep
  shift: unknown       # tells model=auto what changed: measurement or population
  preprocess: auto     # auto scales columns if needed; or none, l2, row_sum, zscore, standardize, rescale, snv, savgol
  balanced: false      # true draws the source's classes equally often, which favours rare ones
  backbone: ${backbone}
  # One table that holds the domains, in place of target.
  domain: null         # the column that names each row's domain, if one table holds them all
  source_domain: []    # the values of that column, or the domains' folders, to train on; by default all but the target
  target_domain: []    # those to adapt to; by default each in turn
  # Series, with backbone=series or cnn1d.
  time: null           # in a table with a row for each step, the column of times
  window: null         # the number of steps in a window; by default each recording is one
  step: null           # the steps from one window's start to the next; by default half a window
  recording: []        # columns whose values tell recordings apart; by default those with text or a name such as subject
  gap: null            # a longer pause, in the times' unit or in seconds, ends a stretch; by default 3.5 steps
  window_label: auto   # the one class of all its steps, or their mean value; or majority, last
  channels_last: null  # true for arrays of (windows, steps, channels); by default judged from the shape
  # Where a column's type is guessed wrongly.
  numeric: []          # columns to read as numbers, whatever they look like
  categorical: []      # columns to read as categories
  dates: []            # columns to read as dates
  text: []             # columns to read as text
  spellings: auto      # whether values that differ only in letter case are one: auto, merge or keep
  rules: 3             # which release's rules read a table; 1 takes every column as a number
  # Needed only where a file does not tell; an error then names the option.
  source_labels: null  # a file with the source's labels, as .npy features need
  target_labels: null  # a file with the target's labels, which are only scored
  variable: null       # the features' variable in a MATLAB or .npz file, or [source's,target's]
  header: null         # whether the first row names the columns: true or false
  sheet: null          # the name of the workbook's sheet
  encoding: null       # the encoding of text that is not Unicode, such as cp1252
  decimal: null        # the decimal mark: point or comma
  date_order: null     # how to read 03/04/2020: day_first or month_first
  image_root: null     # the folder that holds the images or sounds of a list file
  samples_in: null     # whether an array has its samples in rows or columns
