PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
CLIENTS := $(CURDIR)/.venv/clients/bin
RELEASE := 0981288
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test test-quick test-postgres test-upgrade test-clients lint bench soak

demo: .venv/.runtime
	INBOX_DATA_DIR="$(CURDIR)/.data" $(BIN)/openwop-inbox serve --demo --port $(PORT)

# The tests start many processes, and where Python is told to write no bytecode each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

test: .venv/.dev .venv/.sdk1
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-quick: .venv/.dev
	$(BIN)/pytest -n $(shell getconf _NPROCESSORS_ONLN) --dist worksteal -m "not slow" $(ARGS)

test-postgres: .venv/.dev .venv/.sdk1
	.ci/with-postgres $(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-upgrade: .venv/.dev .venv/released/$(RELEASE)
	DATABASE_URL= $(BIN)/pytest tests/upgrade $(ARGS)
	.ci/with-postgres $(BIN)/pytest tests/upgrade $(ARGS)

# The client has an environment of its own, with the agent frameworks and without the server, which it runs from .venv.
test-clients: .venv/.dev .venv/.clients
	cd client && "$(CLIENTS)/mypy" && "$(CLIENTS)/lint-imports" && DATABASE_URL= "$(CLIENTS)/pytest" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/djlint templates --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m bench $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m soak $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.runtime

.venv/.clients: client/pyproject.toml client/constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/clients
	"$(CLIENTS)/pip" install --quiet --disable-pip-version-check --constraint client/constraints.txt --editable './client[dev]'
	@touch $@

# The SDK for major 1 has the same module name as the one for major 2, so it gets a folder of its own.
.venv/.sdk1: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target .venv/sdk1 openwop-client==1.8.0
	@touch $@

# The released version, with the dependencies that it was released with.
.venv/released/$(RELEASE): | $(BIN)/pip
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive --output $(@D)/source.tar $(RELEASE)
	tar -xf $(@D)/source.tar -C $(@D)/source
	$(BIN)/python -m venv --without-pip $(@D)/env
	$(BIN)/python -m pip --python $(@D)/env/bin/python install --quiet --disable-pip-version-check \
		--constraint $(@D)/source/constraints.txt './$(@D)/source[postgres]'
	@touch $@
