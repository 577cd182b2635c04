"""The tables and the chart of docs/performance.md."""

import re
import statistics

import workloads

PEERS = {"autograd": "autograd", "torch": "PyTorch", "jax": "JAX"}
OURS = {"default": "tangentish", "jit": "`jit=True`"}
ENGINES = {"function": "Function", **PEERS, **OURS}


def speed(row, engine, rivals=PEERS):
    return min(row[rival]["median"] for rival in rivals) / row[engine]["median"]


def markdown(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(results):
    groups = {"All": list(results), "Vectorised": workloads.VECTORISED, "Loops": workloads.LOOPS}
    groups = {label: rows for label, names in groups.items() if (rows := [results[n] for n in names if n in results])}
    contests = {
        "`jit=True` over the fastest of the three": ("jit", PEERS),
        "`jit=True` over the default": ("jit", ["default"]),
        "The default over the fastest of the three": ("default", PEERS),
        "The default over the faster of autograd and PyTorch": ("default", ["autograd", "torch"]),
    }
    means = {
        label: [statistics.geometric_mean(speed(row, *contest) for row in rows) for rows in groups.values()]
        for label, contest in contests.items()
    }
    return markdown(["Speed", *groups], [[label, *(f"{each:.2f}×" for each in row)] for label, row in means.items()])


def tables(results):
    def per_workload(header, cells):
        return markdown(["Workload", *header], [[name, *cells(row)] for name, row in results.items()])

    def times(row):
        return [*(f"{row[engine]['median'] * 1e6:,.0f}" for engine in ENGINES), f"{speed(row, 'jit'):.2f}×"]

    firsts = {"jax": "JAX", "default": "tangentish", "cold": "`jit=True`, empty cache", "jit": "`jit=True`, full cache"}
    return {
        "summary": summary(results),
        "times": per_workload([*ENGINES.values(), "`jit=True` over the fastest peer"], times),
        "first calls": per_workload(firsts.values(), lambda row: [f"{row[each]['first']:.2f}" for each in firsts]),
        "memory": per_workload(ENGINES.values(), lambda row: [f"{row[each]['peak'] / 2**20:.0f}" for each in ENGINES]),
    }


def write(tables, page):
    """Each table goes under the comment that names it."""
    text = page.read_text(encoding="utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{table}\n", text)
    page.write_text(text, encoding="utf-8")


def draw(results, path):
    import matplotlib as mpl
    from matplotlib.figure import Figure

    styles = {
        "autograd": ("#8c8c8c", "v"),
        "torch": ("#d55e00", "s"),
        "jax": ("#009e73", "^"),
        "default": ("#56b4e9", "o"),
        "jit": ("#0047a0", "D"),
    }
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    axes = figure.subplots()
    for engine, (colour, marker) in styles.items():
        ratios = [row[engine]["median"] / row["function"]["median"] for row in results.values()]
        label = "tangentish, jit=True" if engine == "jit" else ENGINES[engine]
        axes.scatter(ratios, list(results), color=colour, marker=marker, label=label, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Time of a gradient over that of the plain NumPy function (left is faster)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(styles), frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tangentish"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
