# Every target sets up what it needs, in .venv. Add LLAMA=0 to go without the language model.
LLAMA ?= 1
ARGS ?=

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint .ci/pins.txt
LIBRARY := workbench/engine/_native.abi3.so
C_SOURCES := $(shell find native -name '*.[ch]')
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$name && break; done)

.PHONY: lab report test lint setup native llama pins clean

lab: setup
	$(BIN)/workbench lab $(ARGS)

report: setup
	$(BIN)/workbench report $(ARGS)

test: setup .venv/dev.stamp
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)

setup: native $(if $(filter 0,$(LLAMA)),,.venv/llama.stamp)

native: $(LIBRARY)

$(LIBRARY): $(C_SOURCES) native/toolchain.py | .venv/base.stamp
	@$(BIN)/python -c 'import workbench.engine.binding' 2>/dev/null || \
		{ echo "Compiling the C library"; $(BIN)/python native/toolchain.py; }
	@touch $@

# macOS ships Python 3.9. Where there is none newer, uv fetches one.
.venv/made.stamp:
ifneq ($(PYTHON),)
	$(PYTHON) -m venv .venv
else
	@echo "No Python 3.11 or later was found, so uv will fetch one"
	python3 -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv
	.tools/uv/bin/uv venv --seed --allow-existing --python 3.12 .venv
endif
	@touch $@

.venv/base.stamp: pyproject.toml .ci/pins.txt .venv/made.stamp
	@echo "Installing the workbench and JupyterLab, which takes a minute or two"
	$(PIP) --editable .
	@touch $@

.venv/dev.stamp: .venv/base.stamp
	$(PIP) --editable '.[dev]'
	@touch $@

.venv/llama.stamp: .venv/base.stamp
	@$(MAKE) --no-print-directory llama || \
		echo "llama-cpp-python did not build; it needs a C++ compiler. All but the real model" \
		"works without it. 'make llama' tries again."
	@touch $@

llama: .venv/base.stamp
	@echo "Installing llama-cpp-python. It compiles once, for about 15 minutes of one core."
	CMAKE_ARGS="-DLLAVA_BUILD=OFF $$CMAKE_ARGS" $(PIP) llama-cpp-python

pins: .venv/dev.stamp
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml --output-file .ci/pins.txt $(ARGS)

clean:
	rm -rf .venv .tools $(LIBRARY)
