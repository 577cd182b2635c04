import heapq

from domains import real, sample

SAMPLES = [
    sample(lambda a: (sorted(a), sorted(a * a, key=lambda v: abs(v - 1.0), reverse=True)), real("N")),
    sample(lambda a: (heapq.nsmallest(2, a), heapq.nlargest(1, a, key=abs)), real("N")),
]
