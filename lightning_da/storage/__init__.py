"""Checkpoints and their upgrades, ONNX, and files of predictions."""
