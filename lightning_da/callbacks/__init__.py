"""What watches or joins a fit: progress, curves, restarts, trackers and plug-in matching."""
