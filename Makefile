# Each target sets up what it needs, and redoes that only when its inputs have changed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
NPM := PYTHON="$(BIN)/python" npm --prefix frontend --silent
# With UV set to its path, uv installs in place of pip, which takes several times as long.
install_in = $(if $(UV),"$(UV)" pip install --python "$(1)","$(1)/bin/python" -m pip install) --quiet --no-compile

INSTALLED := $(VENV)/.installed
INSTALLED_DEV := $(VENV)/.installed-dev
NODE_MODULES := frontend/node_modules/.package-lock.json
PADDLE_VENV := .venv-paddle
BUNDLED := $(VENV)/.bundled
# Folders are listed too, so that deleting a file counts as a change.
FRONTEND_SOURCES := frontend/package.json docs/concepts.md \
	$(shell find frontend/src frontend/scripts -name generated -prune -o -print)
BUNDLE := plugin/profboard/web/static

# Compiling only what is imported shortens the install. It must then be kept, as tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo setup paddle test lint format benchmarks screenshots dist clean
.PHONY: vitest pytest ruff-check ruff-format mypy layers tsc biome types
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-12s%s\n", $$1, $$2 }'

# The page opens on the run that sorts first, so one demo gets a second name.
demo: $(INSTALLED) $(BUNDLED) ## Open demo_logs in TensorBoard (ARGS="--port 6007")
	"$(BIN)/tensorboard" --logdir_spec 0_start_here:demo_logs/resnet_input_bound,demo_logs \
		--load_fast false --host 127.0.0.1 $(ARGS)

setup: $(INSTALLED_DEV) $(BUNDLED) ## Install the project and its tools, and build the page

paddle: $(PADDLE_VENV)/.installed ## Install Paddle, apart from the rest, for the tests that record with it

# Each check is a target of its own, so that `make --keep-going` reports all that fail.
test: vitest pytest ## Run Vitest and pytest (ARGS goes to pytest)

vitest: types
	$(NPM) test

pytest: setup
	"$(BIN)/pytest" --numprocesses auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: ruff-check ruff-format mypy layers tsc biome ## Check style, types and layers

ruff-check: setup
	"$(BIN)/ruff" check .

ruff-format: setup
	"$(BIN)/ruff" format --check .

mypy: setup
	"$(BIN)/mypy"

layers: setup
	"$(BIN)/lint-imports"

tsc: types
	$(NPM) run check

biome: setup
	$(NPM) run lint

types: setup
	$(NPM) run types

format: setup ## Apply the formatters and their safe fixes
	"$(BIN)/ruff" check --fix-only .
	"$(BIN)/ruff" format .
	$(NPM) run format

benchmarks: setup ## Measure speed and memory (ARGS="overview --scale 0.1")
	"$(BIN)/python" -m benchmarks $(ARGS)

screenshots: setup ## Take the pictures in docs/images again (ARGS="idle trace")
	"$(BIN)/python" -m docs.screenshots $(ARGS)

dist: setup ## Build the sdist, and the wheel from it
	rm -rf dist
	"$(BIN)/python" -m build $(if $(UV),--installer uv)

clean: ## Remove everything that these targets made
	rm -rf $(VENV) $(PADDLE_VENV) build dist plugin/*.egg-info $(BUNDLE) benchmarks/work
	rm -rf frontend/node_modules frontend/src/generated

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# Installing also runs npm, through setup.py, which says so if Node.js is missing.
$(INSTALLED): setup.cfg | $(VENV)/pyvenv.cfg
	$(call install_in,$(VENV)) --editable .
	@touch $@

$(INSTALLED_DEV): setup.cfg | $(VENV)/pyvenv.cfg
	$(call install_in,$(VENV)) --editable ".[dev]"
	@touch $@ $(INSTALLED)

# Apart, so that its requirements cannot change what profboard is tested with.
$(PADDLE_VENV)/.installed:
	$(PYTHON) -m venv $(if $(UV),--without-pip) $(PADDLE_VENV)
	$(call install_in,$(PADDLE_VENV)) paddlepaddle==3.3.1 setuptools
	@touch $@

$(NODE_MODULES): frontend/package-lock.json
	$(NPM) ci --include=dev --no-audit --no-fund

$(BUNDLED): $(NODE_MODULES) $(FRONTEND_SOURCES) $(BUNDLE)
	$(NPM) run build
	@touch $@

# An empty rule: a missing bundle is rebuilt by the one above.
$(BUNDLE):
