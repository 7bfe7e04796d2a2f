.PHONY: kits test-kits

kits: $(READY)
	rm -rf dist/kits
	$(PYTHON) packaging/make_kits.py dist/kits
	$(PYTHON) packaging/audit.py dist/kits

# Three workers for two cores, since the installer mostly waits.
test-kits: system-packages kits
	$(PYTHON) -m pytest -n 3 --dist worksteal tests/kits
