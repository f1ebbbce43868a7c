"""Builds a model's ONNX graph from its files, once on each machine. Nothing here is loaded to run a model."""
