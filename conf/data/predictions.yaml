# @package _global_
# Your own files with the stored predictions of a model that you have fitted, to assess that model.
defaults:
  - files
  - override /model: _assessed
  - _self_

data:
  _target_: lightning_da.PredictedFiles
  predictions: []           # the columns that hold its classes or values, its probabilities, or both
  source_predictions: null  # a file of them for the source, joined by id; the source may do without
  target_predictions: null  # a file of them for the target, joined by id
  trained_on_source: null   # whether the model was fitted on the source's rows: true or false; by default judged
