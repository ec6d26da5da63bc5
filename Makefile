PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: dev demo test lint validate bench e2e

dev: .venv/.local  ## The whole stack on loopback
	$(BIN)/tierline dev $(ARGS)

demo: .venv/.local  ## The same, with API keys and a pack of credits
	$(BIN)/tierline dev --policy web/demo/tierline.toml $(ARGS)

test: .venv/.test  ## The test suite
	scripts/install-programs
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/.test  ## ruff on all code; strict mypy and the order of imports on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: .venv-sam/.installed  ## sam validate --lint
	SAM_CLI_TELEMETRY=0 AWS_EC2_METADATA_DISABLED=true .venv-sam/bin/sam validate --lint --region us-east-1

bench: .venv/.test  ## The benchmarks and the soak
	scripts/install-programs
	$(PIP) --group bench
	$(BIN)/python -m benchmarks $(ARGS)

e2e: .venv/.test .venv-sam/.installed  ## The built artefacts, on emulators
	e2e/run $(ARGS)

.venv/.local: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: run make with PYTHON=python3.13")'
	@echo "Installing into .venv; this takes half a minute, once."
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[local]'
	@touch $@

.venv/.test: .venv/.local
	$(PIP) 'pip>=25.1'
	$(PIP) --editable '.[local,postgres,redis]' --group test --group lint
	@touch $@

# The SAM CLI pins its dependencies, so it gets an environment of its own.
.venv-sam/.installed:
	$(PYTHON) -m venv .venv-sam
	.venv-sam/bin/pip install --quiet --disable-pip-version-check aws-sam-cli
	@touch $@
