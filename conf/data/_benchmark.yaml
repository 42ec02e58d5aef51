# @package _global_
# The settings that all benchmarks share.
data:
  _target_: lightning_da.Benchmark
  _convert_: all
  backbone: ${backbone}
  source: null   # a domain, a list to use together, or others; by default each domain in turn
  target: null   # a domain, or a list to take in turn; by default each that is not a source
  root: null     # the folder that holds the benchmarks; by default LIGHTNING_DA_DATA
  answers: null  # a task's to_label.csv, filled in, or the folder of the run that asked
  classes: []    # new classes that the answers may name
