PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
PAPERS := table1 table2 table3 fda-table1 fda-table2
RESULTS ?= results
RUN_FLAGS ?=
# After a pull, these differ from the committed digests, and texent would refuse to replace them.
UNTRACKED := predictions.csv report.html confusion figures/*.pdf

.PHONY: reproduce-all best test test-pretrained bench ablation robustness measurements docs

reproduce-all: .venv/.installed
	set -e; for config in $(PAPERS); do \
	    rm -rf $(addprefix $(RESULTS)/$$config/,$(UNTRACKED)); \
	    $(BIN)/texent run $$config --out $(RESULTS)/$$config $(RUN_FLAGS); echo; done
	$(BIN)/texent summary $(addprefix $(RESULTS)/,$(PAPERS)) $(wildcard $(RESULTS)/best)

# Needs the images, and downloads a network's weights.
best: .venv/.pretrained
	rm -rf $(addprefix $(RESULTS)/best/,$(UNTRACKED))
	$(BIN)/texent run best --out $(RESULTS)/best --from-pixels

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m compileall -q texent  # for the tests that start a new process
	$(BIN)/pytest -q -n auto

test-pretrained: .venv/.dev .venv/.pretrained
	$(BIN)/pytest -q tests/unit/descriptors/test_pretrained.py

docs: .venv/.installed
	$(BIN)/python .ci/api_reference.py > docs/api.md

# Needs the images and the git history. ONLY="vbfd multiq" runs just those cases.
bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks.speed $(ONLY)

# Needs the images.
ablation robustness: .venv/.installed
	$(BIN)/python -m tests.benchmarks.$@

# Needs the images. Rewrites texent/bundled/measurements.xz.
measurements: .venv/.installed
	$(BIN)/python .ci/bundle.py $(PAPERS)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench .venv/.pretrained: .venv/.%: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
