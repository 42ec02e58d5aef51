"""Watching a deployed model's log, period by period."""
