# Each target first sets up .venv, so Python 3.11 or later and make are all that is needed.
PYTHON := .venv/bin/python
READY := .venv/ready

.PHONY: run test lint system-packages bench soak

run: .venv/bin/edgeconsole
	.venv/bin/edgeconsole serve --console $(ARGS)

test: lint system-packages
	$(PYTHON) -m pytest -n 2 --dist worksteal --ignore tests/kits

lint: $(READY)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	.venv/bin/lint-imports

# The tests drive real programs, such as Chromium, nginx and BusyBox.
system-packages:
	sh .ci/install-packages

bench: $(READY) system-packages
	$(PYTHON) -m tests.bench $(ARGS)

soak: system-packages kits
	EDGECONSOLE_TRIALS=full $(PYTHON) -m pytest -s tests/trials tests/kits/test_bad_requests.py $(ARGS)

$(PYTHON):
	python3 -m venv .venv

.venv/bin/edgeconsole: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(READY): pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable '.[test]'
	touch $@

include packaging/kits.mk
