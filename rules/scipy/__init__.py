"""Rules for SciPy. Each module is loaded once the program has imported the one that it mirrors."""
