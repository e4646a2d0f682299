# Ray has no build for Python 3.15 yet, so the version in .python-version goes first.
PYTHON ?= $(shell command -v python$(shell cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: run test test-slow lint bench

run: .venv/.run
	$(BIN)/caad run $(ARGS)

# The tests start caad hundreds of times, also where Python is told to keep no bytecode.
test: .venv/.dev
	$(BIN)/python -m compileall -q harness kit
	$(BIN)/pytest -m "not slow" $(ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -m slow $(ARGS)

BENCHMARKS := startup attacks defenses referee tournament gpu scale finals entering epoch
bench: .venv/.dev
	for name in $(BENCHMARKS); do echo "## $$name"; $(BIN)/python benchmarks/$$name.py || failed=1; done; test -z "$$failed"

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy harness kit benchmarks
	for entry in submissions/baselines/*/ defenses/baselines/*/; do $(BIN)/mypy $$entry || exit; done
	$(BIN)/lint-imports

.venv/.run: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "caad needs Python 3.14 or newer: make PYTHON=python3.15")'
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --editable .
	touch $@

# Of the benchmarks' two peers, torchattacks pins a `requests` too old for the other packages, and
# torchattack a Python before 3.14.
.venv/.dev: .venv/.run
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip install --no-deps --ignore-requires-python torchattacks torchattack
	touch $@
