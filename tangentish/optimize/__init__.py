"""Passes from IR to IR. Each is optional: the program means the same without it."""
