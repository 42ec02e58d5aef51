# Later groups may replace the choices of earlier ones: data picks a backbone, a model picks a metric.
# The command line has the last word.
defaults:
  - _self_
  - trainer: default
  - strategy: auto
  - logger: csv
  - backbone: none
  - metric: none
  - model: dwmd
  - data: digits
  - override hydra/job_logging: none

seed: 0
baseline: true          # also score the model's no-adaptation counterpart
output_dir: null        # by default a new folder under outputs/, or multirun/ for a sweep
resume: false           # continue the job in output_dir
overwrite: false        # replace the results in output_dir
checkpoint_seconds: 60  # how often an unfinished fit is saved
objective: nuclear_norm # what a job returns to a sweeper; target_accuracy uses target labels
validators: quick       # all adds source_holdout and circular, which fit the model twice more

batch_size_for:
  finetune_True: 32     # data.batch_size's default under backbone.finetune=true

# A model or data option may change these.
data:
  # Rows a side in the global batch: 256 unless a backbone is tuned. null is all rows.
  batch_size: ${oc.select:batch_size_for.finetune_${oc.select:backbone.finetune,false},256}
  balanced: true        # draw the source's classes equally often
  preprocess: ${backbone.preprocess}  # any of l2, row_sum, zscore, standardize, rescale
  num_workers: 0

hydra:
  output_subdir: null   # results.json holds the resolved config
  hydra_logging:        # Hydra's own messages, without every library's
    root:
      level: WARNING
    loggers:
      hydra:
        level: INFO
      hydra_plugins:
        level: INFO
  job:
    name: lightning_da
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  help:
    template: |
      Unsupervised domain adaptation: labelled source rows and unlabelled target rows in, a classifier out.

        python -m lightning_da                                   the built-in demo
        python -m lightning_da +experiment=office31 model=dsf    a benchmark
        python -m lightning_da -m +experiment=office31 metric=dwmd,cmd,mmd seed=0,1,2
        python -m lightning_da.report multirun/                  a table of finished runs

      Choose from each group with group=option (an experiment with +experiment=option, a term with +term=option):

      $APP_CONFIG_GROUPS
      Change any value with key=value:

      $CONFIG
