"""Where a job's curves, tables and pictures go."""
