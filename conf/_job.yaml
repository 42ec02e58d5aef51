# What a run and the adapt command share.
seed: 0
baseline: true          # also score the model's no-adaptation counterpart
output_dir: null        # by default a new folder under outputs/, or multirun/ for a sweep
resume: false           # continue the job in output_dir
overwrite: false        # replace the results in output_dir
checkpoint_seconds: 60  # how often an unfinished fit is saved
objective: nuclear_norm # what a job returns to a sweeper; target_accuracy uses target labels
validators: quick       # all adds source_holdout and circular, which fit the model twice more
labels_to_ask: 50       # the new rows in to_label.csv
keep_source_rows: true  # false stores means of several rows in the checkpoints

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
