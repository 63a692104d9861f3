PYTHON ?= python3
ifeq ($(OS),Windows_NT)
BIN := .venv/Scripts
else
BIN := .venv/bin
endif
PACKAGES := contracts importers fixtures tasks pipeline
READY := .venv/.installed

BROWSER_READY := .venv/.browser-installed
AXE := build/browser/node_modules/axe-core/axe.min.js

.PHONY: demo test sweep test-browser lint schemas bench

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/contextsafe demo demo

test: $(READY)
	$(BIN)/python -m pytest --numprocesses auto

sweep: $(READY)
	PYTHONPATH=tests $(BIN)/python -m sweep $(OPTIONS)

$(BROWSER_READY): requirements-browser.txt $(READY)
	$(BIN)/python -m pip install --quiet --requirement requirements-browser.txt
	touch $@

$(AXE):
	npm install --prefix build/browser --no-save --no-package-lock --no-audit --no-fund --ignore-scripts axe-core@4.14.1

# Needs chromium and npm on the PATH.
test-browser: $(BROWSER_READY) $(AXE)
	$(BIN)/python -m pytest -m browser tests/test_browser.py

# mypy finds packages by folder name, so it is shown the five under the name that they install as.
# Where links cannot be made, as in Git Bash on Windows, `ln -s` copies; so it is run in the links' own folder.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/types
	mkdir -p build/types/contextsafe
	cd build/types/contextsafe && ln -s $(addprefix ../../../,$(PACKAGES)) .
	MYPYPATH=build/types $(BIN)/mypy --namespace-packages --explicit-package-bases --package contextsafe
	$(BIN)/lint-imports

schemas: $(READY)
	$(BIN)/python -m contextsafe.pipeline.schemas

bench: $(READY)
	$(BIN)/python tests/bench/run.py $(ROWS)
