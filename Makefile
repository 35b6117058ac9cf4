# `make demo` and `make test` do all the set-up that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null)
install = $(if $(UV),uv pip install --python $(1)/python,$(1)/python -m pip install --no-compile)
# Modules are compiled as they are first imported. Unless that is kept, every process compiles them again.
unexport PYTHONDONTWRITEBYTECODE
LOWEST := .venv/lowest
# Neighbouring tests share their audits, so each worker takes a run of them.
PYTEST := pytest -n 2 --dist worksteal
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_PANGO := libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
VERAPDF := .venv/verapdf

# A Python that Homebrew did not install does not look among Homebrew's libraries.
ifeq ($(shell uname),Darwin)
LIBRARIES := DYLD_FALLBACK_LIBRARY_PATH=/opt/homebrew/lib:/usr/local/lib:/usr/lib
endif

.PHONY: demo test test-lowest lint format pango test-tools

demo: pango
	$(LIBRARIES) $(BIN)/auditor demo

test: .venv/installed-dev pango
	PATH="$$PATH:$(CURDIR)/$(VERAPDF)/bin" $(LIBRARIES) $(BIN)/$(PYTEST)

# Beside the oldest libraries that are supported. One test has the newest verify an audit that these made.
test-lowest: $(LOWEST)/installed pango
	OTHER_AUDITOR=$(CURDIR)/$(BIN)/auditor $(LIBRARIES) $(LOWEST)/bin/$(PYTEST) -m 'not (any_versions or simulation)'

$(LOWEST)/installed: pyproject.toml .ci/lowest.txt | $(BIN)/python
ifdef UV
	uv venv --allow-existing --python '>=3.11,<3.13' $(LOWEST)
else
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13))' || \
		{ echo "The oldest libraries need Python 3.11 or 3.12, as in: make test-lowest PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(LOWEST)
endif
	$(call install,$(LOWEST)/bin) -r .ci/lowest.txt -e '.[dev]'
	@touch $@

# Without these, the tests in a browser, of Chinese text and of PDF/A are skipped.
test-tools: $(VERAPDF)/bin/verapdf
	@command -v chromium >/dev/null && test -n "$$(fc-list :lang=zh)" || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install --yes --no-install-recommends chromium fontconfig fonts-noto-cjk; }

$(VERAPDF)/bin/verapdf: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(CURDIR)/$(VERAPDF) --channel conda-forge verapdf

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
ifdef UV
	uv venv --seed --python '>=3.11' .venv
else
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "auditor needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
endif

.venv/installed: pyproject.toml | $(BIN)/python
	$(call install,$(BIN)) -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(call install,$(BIN)) -e '.[dev]'
	@touch $@ .venv/installed

# WeasyPrint draws text with Pango, a system library that pip cannot install.
pango: .venv/installed
	@if $(LIBRARIES) $(BIN)/python -c 'import weasyprint' >/dev/null 2>&1; then :; \
	elif command -v apt-get >/dev/null; then \
		echo "PDFs need Pango, which is missing. Installing it with: $(SUDO) apt-get install $(APT_PANGO)"; \
		$(SUDO) apt-get update && $(SUDO) apt-get install --yes --no-install-recommends $(APT_PANGO); \
	elif command -v brew >/dev/null; then \
		echo "PDFs need Pango, which is missing. Installing it with: brew install pango"; \
		brew install pango; \
	else \
		echo "PDFs need Pango, which is missing. Install it with your system's package manager."; exit 1; \
	fi
