"""Batching: run a program for many examples or seeds at once, along a new leading axis."""
