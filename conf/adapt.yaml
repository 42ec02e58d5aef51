defaults:
  - _job
  - trainer: default
  - strategy: auto
  - logger: csv
  - _self_
  - override hydra/job_logging: none

checkpoint: null  # a model.ckpt, or a run's folder that holds just one
input: null       # the new rows or images

model: {}
data:
  _target_: lightning_da.NextBatch
  _convert_: all
  checkpoint: ${checkpoint}
  input: ${input}
  answers: null   # to_label.csv for these rows, filled in
  classes: []     # new classes that the answers may name
  shift: unknown  # what moved: measurement (the instrument) or population
  # By default the input is read as the training files were.
  id: null
  variable: null
  header: null
  sheet: null
  encoding: null
  decimal: null
  date_order: null
  image_root: null
  samples_in: null

hydra:
  help:
    template: |
      Adapt a saved model to new rows, without its source. The old checkpoint is never changed.

        python -m lightning_da.adapt checkpoint=run input=next_month.csv output_dir=run2

      Change any value with key=value:

      $CONFIG
