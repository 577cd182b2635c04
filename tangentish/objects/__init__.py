"""The object model: what Python objects hold and mean, found without running their code."""
