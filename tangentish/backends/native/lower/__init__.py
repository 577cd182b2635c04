"""From the statements of a region to loops over scalars."""
