# Every target sets up what it needs, in .venv. Add LLAMA=0 to go without the language model.
LLAMA ?= 1
# MLX comes with it on Apple Silicon. MLX=0 leaves it out, and MLX=1 adds it elsewhere.
MLX ?= $(if $(filter Darwin-arm64-1,$(shell uname -s)-$(shell uname -m)-$(LLAMA)),1,0)
export WORKBENCH_MLX := $(MLX)
ARGS ?=

BIN := .venv/bin
# mlx-lm needs an older `tokenizers`, so it has pins of its own.
PINS := .ci/pins$(if $(filter 1,$(MLX)),-mlx).txt
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)
UV := UV_SYSTEM_CERTS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint $(PINS)
# uv is several times faster. It does not read pip's settings, such as a mirror, so pip comes second.
install = $(UV) $(1) || $(PIP) $(1)
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	pyproject.toml
ENGINE := $(BIN)/python -m workbench.core.host.engine_install
WITH_MODEL := $(filter-out 0,$(LLAMA))
LIBRARY := workbench/core/_native.abi3.so
C_SOURCES := $(shell find native -name '*.[ch]')
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$name && break; done)

.PHONY: lab report site test lint setup native llama stop pins clean

lab: native
	@$(if $(WITH_MODEL),$(ENGINE) start)
	$(BIN)/workbench lab $(ARGS)

report: setup
	$(BIN)/workbench report $(ARGS)

site: .venv/dev.stamp native
	$(BIN)/workbench site -o .site $(ARGS)

# One thread each, because llama.cpp's threads stall when they share a core.
test: .venv/dev.stamp setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile \
		--no-loadscope-reorder $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry .
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
	PATH="$(CURDIR)/$(BIN):$$PATH" npx --yes @biomejs/biome@2.3.11 lint --config-path .biome.jsonc \
		--error-on-warnings .

# A failed build of the engine (status 1) leaves the rest usable.
setup: native
	@$(if $(WITH_MODEL),$(ENGINE) wait || [ $$? = 1 ])

native: $(LIBRARY)

$(LIBRARY): $(C_SOURCES) native/toolchain.py | .venv/base.stamp
	@$(BIN)/python -c 'import workbench.core.binding' 2>/dev/null || \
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

.venv/base.stamp: pyproject.toml $(PINS) .venv/made.stamp
	@echo "Installing the workbench and JupyterLab, which takes about a minute"
	@$(PIP) uv
	@$(call install,--editable .)
	@touch $@

.venv/dev.stamp: .venv/base.stamp
	@echo "Installing the tools for tests"
	@$(call install,--editable '.[dev]')
	@touch $@

llama: .venv/base.stamp
	@$(ENGINE) wait

stop:
	@[ ! -e .venv/llama-build.lock ] || $(ENGINE) stop

pins: .venv/dev.stamp
	$(COMPILE) --extra llama --extra dev --output-file .ci/pins.txt $(ARGS)
	$(COMPILE) --all-extras --output-file .ci/pins-mlx.txt $(ARGS)

clean:
	-@$(MAKE) --no-print-directory stop
	rm -rf .venv .tools $(LIBRARY)
