"""From IR to source that reads as if written by hand."""
