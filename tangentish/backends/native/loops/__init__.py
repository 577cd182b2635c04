"""The loop IR, its builder, and the values that stand for the program's while it is lowered."""
