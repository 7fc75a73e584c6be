PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
FLOORS ?= .venv-floors

# Without cached bytecode, each process that a test starts takes seconds longer to import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: benchmarks demo docs lint pytest test test-floors

demo: $(VENV)/.installed
	@echo "Solving for 5 s. A first run compiles its kernels before that, for about 20 s."
	$(BIN)/lagrange-da solve gap problems/gap-d-10x200.txt --time-limit 5

# make benchmarks DATA=folder [NAMES="gap cover"]
benchmarks: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/all.py "$(or $(DATA),$(error give DATA=, the folder that holds reference.csv))" $(NAMES)

# The manual, as a site with search, in site/. A broken link or anchor is an error.
docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

test: $(VENV)/.installed-dev
	$(MAKE) --no-print-directory -j2 pytest lint docs

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Each worker starts on its own half, so few kernels and fixtures are built by both.
pytest: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# The tests with each dependency at the oldest version that pyproject.toml allows.
test-floors: $(FLOORS)/.installed
	NUMBA_CACHE_DIR=$(FLOORS)/kernels OPENBLAS_NUM_THREADS=1 $(FLOORS)/bin/python -m pytest -q

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing lagrange-da and its dependencies into $(VENV), once."
	$(BIN)/python -m pip install -q -e .
	touch $@

# uv is several times faster. It does not read pip's settings, so pip takes over if it fails.
$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q uv && $(BIN)/uv pip install -q --python $(BIN)/python -e ".[dev]" \
		|| $(BIN)/python -m pip install -q --no-compile -e ".[dev]"
	touch $@

$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '"[^" ]+>=[0-9.]+' $< | sed -E '/setuptools/d; s/"|\[.*\]//g; s/>=/==/' > $(FLOORS)/pins.txt
	$(FLOORS)/bin/python -m pip install -q --no-compile -c $(FLOORS)/pins.txt -e ".[dev]"
	touch $@
