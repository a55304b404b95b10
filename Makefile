# Needs only Python 3.11 or later. uv does the rest, and is put in .bootstrap if it is not on PATH.
PYTHON ?= python3
BOOTSTRAP := .bootstrap/bin/uv
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo $(BOOTSTRAP))
RUN := $(UV) run --frozen

# uv installs no bytecode. If Python may not save it either, every start takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve demo test lint bench uv

serve: uv
	$(RUN) --no-dev timecourse serve $(ARGS)

demo: uv
	$(RUN) --no-dev timecourse demo $(ARGS)

test: uv
	$(RUN) pytest $(ARGS)

lint: uv
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

bench: uv
	$(RUN) --group bench python -m benchmarks $(ARGS)

uv: $(filter $(BOOTSTRAP),$(UV))

$(BOOTSTRAP):
	$(PYTHON) -m venv .bootstrap
	.bootstrap/bin/python -m pip install --quiet uv
