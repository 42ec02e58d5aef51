# A job starts its workers once for all its tasks, so ddp and ddp_spawn behave alike here.
defaults:
  - auto
