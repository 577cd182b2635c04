"""Give a program its reverse sweep."""
