defaults:
  - _job
  - trainer: default
  - strategy: auto
  - logger: csv
  - _self_
  - override hydra/job_logging: none

checkpoint: null    # a model.ckpt, or a run's folder that holds just one
input: null         # the new rows or images
encoder: null     # for a model with an encoder of your own: my_module.MyEncoder, or a YAML file with its _target_

model: {}
data:
  _target_: lightning_da.NextBatch
  _convert_: all
  checkpoint: ${checkpoint}
  input: ${input}
  encoder: ${encoder}
  answers: null     # a to_label.csv for these rows that you have filled in
  classes: []       # new classes that the answers may name
  shift: unknown    # what changed: measurement or population
  # By default the input is read as the training files were.
  id: null          # the column that names each row in the predictions
  variable: null    # the features' variable in a MATLAB or .npz file
  header: null      # whether the first row names the columns: true or false
  sheet: null       # the name of the workbook's sheet
  encoding: null    # the encoding of text that is not Unicode, such as cp1252
  decimal: null     # the decimal mark: point or comma
  date_order: null  # how to read 03/04/2020: day_first or month_first
  image_root: null  # the folder that holds the images of a list file
  samples_in: null  # whether an array has its samples in rows or columns

hydra:
  help:
    template: |
      Adapt a saved model to new rows, without its source. The old checkpoint is never changed.

        python -m lightning_da.adapt checkpoint=run input=next_month.csv output_dir=run2

      Change any value with key=value:

      $CONFIG
