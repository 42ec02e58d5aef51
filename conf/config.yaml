# Later groups may replace the choices of earlier ones: data picks a backbone, a model picks a metric.
# The command line has the last word.
defaults:
  - _job
  - _self_
  - trainer: default
  - strategy: auto
  - logger: csv
  - backbone: none
  - metric: none
  - model: dwmd
  - data: digits
  - override hydra/job_logging: none

batch_size_for:
  finetune_True: 32  # the default of data.batch_size when backbone.finetune=true

# A model or data option may change these.
data:
  # Rows a side in the global batch: 256 unless a backbone is tuned. null is all rows.
  batch_size: ${oc.select:batch_size_for.finetune_${oc.select:backbone.finetune,false},256}
  balanced: true     # draw the source's classes equally often
  preprocess: ${backbone.preprocess}  # steps for each row: any of l2, row_sum, zscore, standardize, rescale, snv, savgol
  num_workers: 0     # the processes that load batches; worth raising when a backbone is tuned

hydra:
  help:
    template: |
      Unsupervised domain adaptation: labelled source rows and unlabelled target rows in, a model out.

        python -m lightning_da                                   the built-in demo
        python -m lightning_da +experiment=office31 model=dsf    a benchmark
        python -m lightning_da -m +experiment=office31 metric=dwmd,cmd,mmd seed=0,1,2
        python -m lightning_da.adapt --help                      follow new rows without the source
        python -m lightning_da.report multirun/                  a table of finished runs

      Choose from each group with group=option (an experiment with +experiment=option, a term with +term=option):

      $APP_CONFIG_GROUPS
      Change any value with key=value:

      $CONFIG
