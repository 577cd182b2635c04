"""Give a program its reverse sweep, or its tangents."""
