PYTHON ?= python3
ifeq ($(OS),Windows_NT)
BIN := .venv/Scripts
else
BIN := .venv/bin
endif
PACKAGES := contracts importers fixtures tasks pipeline
READY := .venv/.installed

.PHONY: demo test lint schemas bench

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/contextsafe demo demo

test: $(READY)
	$(BIN)/python -m pytest --numprocesses auto

# mypy finds packages by folder name, so it is shown the five under the name that they install as.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types/contextsafe
	for name in $(PACKAGES); do rm -rf build/types/contextsafe/$$name; ln -s ../../../$$name build/types/contextsafe/$$name; done
	MYPYPATH=build/types $(BIN)/mypy --namespace-packages --explicit-package-bases --package contextsafe
	$(BIN)/lint-imports

schemas: $(READY)
	$(BIN)/python -m contextsafe.contracts.published

bench: $(READY)
	$(BIN)/python tests/bench/run.py $(ROWS)
