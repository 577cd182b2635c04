"""Runs the pipeline, and keeps one compiled derivative for each set of argument types."""
