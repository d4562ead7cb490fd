PYTHON ?= python3
IN_VENV = PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: run ui test lint bench

run: .venv/home  ## Run the pipeline
	@test -e .git || git init --quiet
	$(IN_VENV) dvc repro

ui: .venv/home  ## Open the runs in MLflow
	$(IN_VENV) bagwise ui

test: .venv/dev
	$(IN_VENV) pytest -n 2 --dist loadfile

lint: .venv/dev
	$(IN_VENV) ruff check
	$(IN_VENV) ruff format --check
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports

bench: .venv/dev .venv-peers/ready  ## Needs BAGWISE_DATA; see docs/performance.md
	$(IN_VENV) python benchmarks/forests.py
	$(IN_VENV) python benchmarks/summary.py
	$(IN_VENV) python benchmarks/seeds.py
	$(IN_VENV) python benchmarks/studies.py
	PYTHONPATH=src .venv-peers/bin/python benchmarks/features.py
	$(IN_VENV) python benchmarks/pipeline.py

# An environment holds its own path, so a moved folder needs a new one.
ifneq ($(shell cat .venv/home 2>/dev/null),$(CURDIR))
.PHONY: .venv/home
endif

.venv/home: requirements.txt pyproject.toml
	$(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --quiet -r requirements.txt
	.venv/bin/python -m compileall -q src
	@echo "$(CURDIR)" > $@

.venv/dev: .venv/home requirements-dev.txt
	.venv/bin/python -m pip install --quiet -r requirements-dev.txt
	@touch $@

.venv-peers/ready: benchmarks/requirements.txt
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	@touch $@
