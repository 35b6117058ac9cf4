# `make demo` and `make test` do all the set-up that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null)
INSTALL := $(if $(UV),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_PANGO := libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
VERAPDF := .venv/verapdf

# A Python that Homebrew did not install does not look among Homebrew's libraries.
ifeq ($(shell uname),Darwin)
LIBRARIES := DYLD_FALLBACK_LIBRARY_PATH=/opt/homebrew/lib:/usr/local/lib:/usr/lib
endif

.PHONY: demo test lint format pango test-tools

demo: pango
	$(LIBRARIES) $(BIN)/auditor demo

test: .venv/installed-dev pango
	PATH="$$PATH:$(CURDIR)/$(VERAPDF)/bin" $(LIBRARIES) $(BIN)/pytest -n 2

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
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[dev]'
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
