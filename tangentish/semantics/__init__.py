"""What Python and NumPy make of a call, an operator, an attribute or an option.

Both forms classify by these, and each then executes in its own way, so the tape remains an independent oracle.
"""
