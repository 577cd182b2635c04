"""Run the GPU tests and then the benchmark, within ten minutes, and write a report: python benchmarks/gpu_report.py

A step that runs out of time is stopped, and the report has what it had printed.
"""

import argparse
import os
import pathlib
import signal
import subprocess
import sys

import gpu

ROOT = pathlib.Path(__file__).parents[1]
TESTS = sorted(map(str, ROOT.glob("tests/integration/test_gpu*.py")))

# Each with its limit in seconds. Every worker of the tests has a CUDA context of its own, so they are few.
STEPS = {
    "Tests": (300, ["-m", "pytest", "-q", "--tb=line", "-n", "auto", "--maxprocesses=8", "-m", "gpu", *TESTS]),
    "Benchmark": (230, ["benchmarks/gpu.py", "--fraction", "0.05"]),
}


def run(seconds, arguments):
    """The step's output, and whether it succeeded."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, *arguments], cwd=ROOT, start_new_session=True, **streams) as process:
        try:
            return process.communicate(timeout=seconds)[0], process.returncode == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # with its workers
            return f"{process.communicate()[0]}\nStopped after {seconds} s.", False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=pathlib.Path, default=ROOT / "build" / "gpu-report.md")
    path = parser.parse_args().report
    try:
        title, memory = gpu.in_own_process(gpu.card)
    except (ImportError, RuntimeError) as error:
        sys.exit(f"CuPy cannot use a GPU here: {error}")
    sections, have_passed = [f"# {title}, {memory / 2**30:.0f} GiB"], True
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, step in STEPS.items():
        output, has_passed = run(*step)
        sections.append(f"## {name}: {'passed' if has_passed else 'failed'}\n\n```\n{output.strip()}\n```")
        path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
        have_passed &= has_passed
    print(path.read_text(encoding="utf-8"))
    sys.exit(not have_passed)


if __name__ == "__main__":
    main()
