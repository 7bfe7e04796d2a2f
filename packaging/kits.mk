.PHONY: kits test-kits

kits: $(READY)
	rm -rf dist/kits
	$(PYTHON) packaging/make_kits.py dist/kits
	$(PYTHON) packaging/audit.py dist/kits

test-kits: system-packages kits
	$(PYTHON) -m pytest tests/kits
