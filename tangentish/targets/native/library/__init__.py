"""Each operation as a nest of loops into a new array. To add one, write a function under `@lowers`."""
