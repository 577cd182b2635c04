from domains import real, sample

SAMPLES = [
    sample(lambda a: (sorted(a), sorted(a * a, key=lambda v: abs(v - 1.0), reverse=True)), real("N")),
]
