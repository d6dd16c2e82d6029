PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint smoke

demo: $(VENV)/.installed
	$(BIN)/ensemblage infer examples/simulated.nef --out demo --seed 1

test: $(VENV)/.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[test,lint,smoke]'
	touch $@
