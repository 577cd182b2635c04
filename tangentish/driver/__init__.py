"""One compiled derivative for each set of argument types, and the checks that pick it on each call."""
