"""Export a derivative as a module that runs without tangentish."""
