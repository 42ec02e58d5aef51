"""The Hydra app: from a command line to a job's settings as plain data."""
