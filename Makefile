PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: setup browser demo test lint

setup: .venv/.installed

.venv/.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	-$(BIN)/python -c 'from occray.data.detector import Detector; Detector()' 2>/dev/null  # for --align and its tests
	-command -v micromamba >/dev/null && micromamba create -qy -p .venv/s3 -c conda-forge minio-server  # for S3's tests
	touch $@

# For the report's test, which is skipped without one, except in CI.
browser:
	command -v chromium || (apt-get update -q && apt-get install -qy --no-install-recommends chromium fonts-dejavu-core)

ifdef CI
setup: browser
endif

demo: setup
	$(BIN)/occray demo --out runs/demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
