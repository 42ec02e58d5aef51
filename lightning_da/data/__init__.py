"""Domains, preprocessing, paired batches, and the sets of tasks that a job runs."""
