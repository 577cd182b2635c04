"""Rules for scipy.stats, one module for each family of distributions and one for statistics of samples."""
