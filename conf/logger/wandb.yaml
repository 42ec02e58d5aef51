# Weights & Biases, beside the local files.
_target_: lightning_da.WandbTracker
project: ${oc.env:WANDB_PROJECT,lightning_da}  # the W&B project
entity: null           # the W&B user or team; by default your own
group: null            # the runs' group; by default the sweep's folder, or the data's name
name: null             # the run's name; by default the model, the metric, other overrides and the seed
tags: []               # the run's tags
mode: null             # online, offline or disabled; by default WANDB_MODE, or online if you are logged in
log_checkpoint: false  # also upload the checkpoints
plots: true            # also draw the curves, scores and shifts
