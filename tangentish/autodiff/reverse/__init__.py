"""Reverse mode. `gradient` writes the sweep, and `checkpoints` and `saving` then get it the values that it reads."""
