"""Give a program its reverse sweep, or its tangents. The files here serve both modes."""
