"""Prediction heads. Each adds named columns to the predictions of any method."""
