# Every target sets up the virtual environment that it needs.
PYTHON ?= python3
PYTHON_NEWEST ?= python3.13
CONFIG ?= linger4.yaml
VENV ?= .venv
BIN := $(VENV)/bin
ENVIRONMENT_TESTS := tests/test_rules.py tests/test_environments.py tests/test_records.py \
	tests/test_hidden_cards.py tests/test_pictures.py tests/test_play.py tests/test_history.py

.PHONY: train test test-programs lint docs test-compatibility benchmark leaderboard

train: $(VENV)/installed-train
	$(BIN)/python train.py --config $(CONFIG) $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m 'not program' $(ARGS)

test-programs: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m program $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-docs
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet docs site

leaderboard: $(VENV)/installed-train
	$(BIN)/python -m benchmarks.leaderboard $(ARGS)

benchmark: $(VENV)/installed-benchmarks
	$(BIN)/python -m benchmarks.speed

# The oldest dependencies that pyproject.toml allows, with RLlib; then the newest Python.
test-compatibility:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) .ci/oldest.py > .venv-oldest/pins.txt
	.venv-oldest/bin/pip install -q -r .venv-oldest/pins.txt 'ray[rllib]==2.61.0' torch==2.13.0 pytest hypothesis
	.venv-oldest/bin/python -m pytest $(ENVIRONMENT_TESTS) tests/test_rllib.py
	$(PYTHON_NEWEST) -m venv .venv-newest
	.venv-newest/bin/pip install -q -e . pytest hypothesis
	.venv-newest/bin/python -m pytest $(ENVIRONMENT_TESTS)

$(VENV)/installed-%: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e '.[$*]'
	touch $@
