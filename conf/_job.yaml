# What a run and the adapt command share.
seed: 0                  # decides the batches, the initial weights and dropout
baseline: true           # also fit, score and save the model's counterpart without adaptation
output_dir: null         # where to write; by default a new folder under outputs/, or multirun/ for a sweep
resume: false            # continue the job in output_dir
overwrite: false         # replace the results in output_dir
checkpoint_seconds: 60   # how often an unfinished fit is saved
objective: nuclear_norm  # the score that a job returns to a sweeper; target_accuracy uses target labels
validators: quick        # quick, or all, which adds source_holdout and circular and fits the model twice more
level: null             # for values, the share that the intervals are to hold, such as 0.8; by default 0.9
labels_to_ask: 50        # how many new rows to propose in to_label.csv
keep_source_rows: true   # false stores means of several source rows in the checkpoints, in place of the rows

hydra:
  output_subdir: null    # results.json holds the resolved config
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
