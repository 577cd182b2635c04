"""Merge the loops, shrink their temporaries, share them among threads, and place what is left."""
