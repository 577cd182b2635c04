"""Each example does its job, and draws its picture."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    """The numbers on each line that the example prints, by the words before the colon."""

    def run(name, picture=None):
        command = [sys.executable, "-W", "error::RuntimeWarning", EXAMPLES / f"{name}.py", *filter(None, [picture])]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert finished.returncode == 0, finished.stderr
        assert matplotlib.image.imread(tmp_path / (picture or f"{name}.png")).std() > 0.05
        lines = (line.split(":") for line in finished.stdout.splitlines())
        return {label: [float(each) for each in re.findall(r"-?\d[\d.]*(?:e[+-]?\d+)?", rest)] for label, rest in lines}

    return run


def test_the_plate_is_mapped(run):
    printed = run("inverse_heat", "plate.png")
    assert printed["misfit in units of the noise"] == pytest.approx([1.0], abs=0.1)
    assert printed["correlation with the true map"][0] > 0.97


@pytest.mark.parametrize(("name", "count"), [("ode_fit", 6), ("kinetics", 3), ("solar_panel", 3)])
def test_the_fitted_values_are_within_three_small_standard_errors(run, name, count):
    printed = run(name)
    assert len(printed) == count
    for value, error, truth in printed.values():
        assert abs(value - truth) < 3 * error < 0.4 * truth


def test_the_network_reads_digits_that_it_has_not_seen(run):
    assert run("digits")["test accuracy"][0] > 0.97


def test_the_molecule_relaxes_to_the_symmetry_of_an_icosahedron(run):
    printed = run("buckyball")
    nearest, farthest = printed["nearest and farthest atom from the centre"]
    assert farthest - nearest < 1e-4
    assert printed["vibrations"] == [3 * 60 - 6]
    assert printed["distinct frequencies"] == [46]


def test_the_pole_ends_upright_and_at_rest(run):
    printed = run("swing_up")
    assert printed["final angle in degrees"] == pytest.approx([180], abs=1)
    assert printed["largest miss in position, angle and their rates"][0] < 0.02
    assert printed["root mean square force in newtons"][0] < 7


def test_the_lens_focuses_and_checkpoints_save_memory(run):
    printed = run("lens")
    assert printed["gain at the target"][0] > 4
    (stored,) = printed["megabytes for a gradient, storing every step"]
    (recomputed,) = printed["megabytes for a gradient, with checkpoints"]
    assert recomputed < stored / 4


def test_the_anomaly_is_found(run):
    assert run("waveform")["correlation with the truth"][0] > 0.8


def test_the_beam_gets_stiffer_with_the_same_material(run):
    uniform, final = run("topology")["compliance"]
    assert final < uniform / 2
