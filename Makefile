PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WHEELS ?= build/wheels
GPU_VENV ?= build/gpu
REPORT ?= build/gpu-report.md
GPU_TOOLS := gast astor pytest pytest-xdist hypothesis tqdm

# Many tests start a new Python, which would compile the package each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-integration test-gpu wheels lint

demo: $(VENV)/.installed
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n auto --dist worksteal --ignore=tests/integration

test-integration: $(VENV)/.installed-integration
	$(BIN)/python -m pytest -n auto --dist loadfile tests/integration

# For a machine with a card and no network. NumPy, SciPy, CuPy and the peers are its own; the rest is from `make wheels`.
test-gpu:
	$(PYTHON) -m venv --system-site-packages $(GPU_VENV)
	$(GPU_VENV)/bin/python -m pip install --quiet --no-index --find-links $(WHEELS) --editable . $(GPU_TOOLS)
	$(GPU_VENV)/bin/python benchmarks/gpu_report.py $(REPORT)

wheels: | $(BIN)/pip
	$(BIN)/pip download --quiet --disable-pip-version-check --dest $(WHEELS) setuptools $(GPU_TOOLS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Each stamp records one installation, which is repeated when the requirements or the entry points change.
$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/.installed
