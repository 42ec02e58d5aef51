"""Domains, the data that a method is fitted on, its batches, and the sets of tasks that a job runs."""
