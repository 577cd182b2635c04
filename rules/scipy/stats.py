"""Rules for scipy.stats, one module for each family of distributions and one for statistics of samples."""

from . import (  # noqa: F401
    stats_continuous,
    stats_correlation,
    stats_discrete,
    stats_half_line,
    stats_kde,
    stats_multivariate,
    stats_normal,
    stats_summaries,
)
