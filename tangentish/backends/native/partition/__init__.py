"""Choose the runs of statements to compile, and explain what is left."""
