PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/sayseg run demo/campus.mp4 --speech demo/query.wav \
		--text "the two people wearing red" --text "the person who walks out to the right" --out out/demo
	@echo "Play out/demo/overlays/campus.mp4"

test: .venv/installed-extras
	$(BIN)/pytest

# mypy has to see the folders under the names they are installed as.
lint: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .mypy_cache/source && mkdir -p .mypy_cache/source/sayseg
	ln -s "$(CURDIR)"/sayseg/*.py $(foreach folder,eval pipeline stages third_party weights,"$(CURDIR)/$(folder)") .mypy_cache/source/sayseg
	cd .mypy_cache/source && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir .. -p sayseg

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-extras: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev,ray,train]"
	$(BIN)/pip install --quiet --no-deps --group trackeval
	touch $@
