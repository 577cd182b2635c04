"""Installed outside the checkout, from a wheel and from a git URL, the package is whole and the quickstart runs."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit of its own, so that changes are tested before they are committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, which is thereby checked too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_has_every_file_and_no_other(wheel, repository):
    want = {
        f"{package}/{path.relative_to(repository / folder).as_posix()}"
        for package, folder in (("tangentish", "tangentish"), ("tangentish_rules", "rules"))
        for path in (repository / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == want
    assert {"tangentish/py.typed", "tangentish_rules/py.typed"} <= want


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_quickstart_and_the_command_line(origin, repository, request, tmp_path):
    requirement = request.getfixturevalue("wheel") if origin == "wheel" else f"git+{repository.as_uri()}"
    python = tmp_path / "venv" / "bin" / "python"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(python, "-m", "pip", "install", requirement, cwd=tmp_path)
    shutil.copy(ROOT / "examples" / "quickstart.py", tmp_path)
    location = run(python, "-I", "-c", "import tangentish; print(tangentish.__file__)", cwd=tmp_path)
    assert Path(location.strip()).is_relative_to(tmp_path)
    assert "def dmisfit_dlog_rates(" in run(python, "-I", "-W", "error", "quickstart.py", cwd=tmp_path)

    (tmp_path / "model.py").write_text("import numpy as np\ndef f(x):\n    return np.sum(np.maximum(x, 0.0) ** 2)\n")
    run(python, "-I", "-m", "tangentish", "model.py:f", "-o", "slope.py", cwd=tmp_path)
    run(python, "-m", "pip", "uninstall", "--yes", "tangentish", "gast", "astor", cwd=tmp_path)
    (tmp_path / "model.py").unlink()
    assert run(python, "-c", "import slope; print(slope.df_dx(3.0))", cwd=tmp_path) == "6.0\n"
