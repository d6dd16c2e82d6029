PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests that would notice if a library changed what it returns.
LIBRARY_TESTS := tests/formats tests/lanes tests/molecule/test_modified.py tests/report/test_scenes.py \
	tests/analysis/test_ensemble.py tests/workflows/test_export_integrative.py

.PHONY: demo test quick lint smoke

demo: $(VENV)/.installed
	$(BIN)/ensemblage infer examples/simulated.nef --out demo --seed 1

test: $(VENV)/.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Leaves out the tests that run whole commands, MPI or a browser.
quick: $(VENV)/.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		$(addprefix --ignore=tests/,workflows calculation datatypes docs report runtime)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every command once, on the newest Python and dependencies, and on the lowest that are declared.
smoke: smoke-newest smoke-lowest

smoke-%: $(VENV)/.installed
	$(BIN)/python .ci/environment.py $* build/$*
	build/$*/bin/python tests/smoke.py
	build/$*/bin/python -m pip install --quiet gemmi hypothesis mdtraj pytest
	build/$*/bin/python -m pytest --quiet $(LIBRARY_TESTS)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[test,lint,smoke]'
	touch $@
