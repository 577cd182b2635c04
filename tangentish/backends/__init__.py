"""From a differentiated program to code. `python` writes the source; `native` and `cuda` rewrite the IR first."""
