"""Each library call that the samples make, repeated with other dtypes, layouts and options."""
