"""Forward mode. `sweep` goes through the program once, and nothing is saved."""
