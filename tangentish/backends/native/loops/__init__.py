"""The code of a compiled function, the values that it stands for, and how to write it."""
