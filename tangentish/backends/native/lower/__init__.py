"""Lowering: from the statements of a partition to the loop IR."""
