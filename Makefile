# Each target first sets up .venv, so Python 3.11 or later and make are all that is needed.
PYTHON := .venv/bin/python
READY := .venv/ready
BIOME_VERSION := 2.6.12
BIOME_HOME := .venv/biome-$(BIOME_VERSION)
BIOME := $(BIOME_HOME)/node_modules/.bin/biome

.PHONY: run test lint format system-packages bench soak

run: .venv/bin/edgeconsole
	.venv/bin/edgeconsole serve --console $(ARGS)

# More workers than two cores, as many of the tests wait for a due time.
test: lint system-packages
	$(PYTHON) -m pytest -n 3 --dist worksteal --ignore tests/kits

lint: $(READY) $(BIOME)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	.venv/bin/lint-imports
	$(BIOME) ci --error-on-warnings

format: $(READY) $(BIOME)
	$(PYTHON) -m ruff format
	$(BIOME) check --write

# The tests drive real programs, such as Chromium, nginx and BusyBox.
system-packages:
	sh .ci/install-packages

bench: $(READY) system-packages
	$(PYTHON) -m tests.bench $(ARGS)

soak: system-packages kits
	sh .ci/install-packages debootstrap qemu-system-x86 e2fsprogs
	EDGECONSOLE_TRIALS=full $(PYTHON) -m pytest -s tests/trials tests/contract/test_fuzzing.py \
		tests/process/test_dozing.py tests/kits/test_bad_requests.py tests/kits/test_systemd.py $(ARGS)

$(PYTHON):
	python3 -m venv .venv

.venv/bin/edgeconsole: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(READY): pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable '.[test]'
	touch $@

# Debian packages npm apart from Node.js. Other builds of Node.js bring their own, and clash with that package.
$(BIOME): | $(PYTHON)
	command -v npm >/dev/null || sh .ci/install-packages npm
	npm install --silent --no-save --no-package-lock --no-audit --ignore-scripts --prefix $(BIOME_HOME) \
		@biomejs/biome@$(BIOME_VERSION)

include packaging/kits.mk
