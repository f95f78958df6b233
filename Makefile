# Every target sets up what it needs in $(VENV). Choose the interpreter with: make PYTHON=python3.13 ...
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: h100 h100-newest gpu figures lab test modes manual lint package oldest docs public-api notebooks newest

figures: $(VENV)/.installed-core
	$(BIN)/jaxbandit reproduce --out figures

lab: $(VENV)/.installed-notebook
	$(BIN)/jupyter lab notebooks

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not manual and not modes and not h100" tests

modes: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -m modes
	JAXBANDIT_ENGINE=plain $(BIN)/pytest -q -n 2 --dist worksteal -m "not modes" tests/engine tests/learners tests/envs

manual: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -m manual tests/test_manual.py
	$(BIN)/pytest -q -n 2 --dist worksteal jaxbandit

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiles for an H100, with no GPU. The CUDA plugin stays in a folder of its own, where nothing else meets it.
h100: $(VENV)/.installed-test
	version=$$($(BIN)/python -c "import jaxlib; print(jaxlib.__version__)") && cuda=$(VENV)/cuda-$$version && \
	{ test -d $$cuda || $(BIN)/python -m pip install --quiet --no-deps --no-compile --target $$cuda \
	  jax-cuda12-plugin==$$version jax-cuda12-pjrt==$$version nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12; } && \
	JAX_PLATFORMS=cpu PYTHONPATH=$$cuda $(BIN)/pytest -q -m h100 tests/gpu

# The same on the newest JAX, after `make newest`. As a target, it can run beside the others.
h100-newest:
	$(MAKE) VENV=.venv-newest h100

gpu: $(VENV)/.installed-test $(VENV)/.installed-cuda12
	$(BIN)/python experiments/benchmark_gpu.py

package:
	.ci/package $(PYTHON)

# Every dependency at its lower bound, in an environment of its own. Old packages use deprecated parts of each other,
# pandas 2 cannot hold the label 10**400, and the oldest xarray cannot join along its string index.
oldest: $(BIN)/python
	$(BIN)/python -m pip install --quiet "uv>=0.8"
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --resolution lowest-direct --editable ".[test]"
	PYTHONWARNINGS=ignore::DeprecationWarning \
	$(VENV)-oldest/bin/pytest -q -n 2 --dist worksteal -W ignore::DeprecationWarning \
	  tests/data tests/test_cli.py tests/test_machine.py tests/results/test_files.py tests/results/test_tables.py \
	  --deselect "tests/results/test_files.py::test_odd_labels_come_back_with_their_values_and_types[vast]" \
	  --deselect "tests/results/test_files.py::test_labels_from_pandas_are_saved[string]"

# Python 3.13 with the newest JAX, for: make VENV=.venv-newest test
newest:
	.ci/newest $(PYTHON)

docs: $(VENV)/.installed-docs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m zensical build --clean --strict

public-api: $(VENV)/.installed-core
	$(BIN)/python tests/public.py

notebooks: $(VENV)/.installed-notebook
	$(BIN)/python notebooks/refresh.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jaxbandit needs Python 3.11 or later, but $(PYTHON) is %d.%d. Choose another, as in: make PYTHON=python3.13 $(MAKECMDGOALS)" % sys.version_info[:2])'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
