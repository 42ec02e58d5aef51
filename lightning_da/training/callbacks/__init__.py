"""What watches a job's fit: progress, curves and restarts."""
