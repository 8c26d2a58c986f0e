PYTHON ?= python3
BIN := .venv/bin

# The tests start many processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint integration bench soak docs pictures constraints

demo: .venv/with-test
	$(BIN)/caseline demo demo

# Each process has a core to itself, so more threads would only get in its way.
test: .venv/with-test
	POLARS_MAX_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Many of these wait for a server, so three keep two cores busy.
integration: .venv/with-test .venv/with-integration
	$(BIN)/pytest -q -n 3 --dist worksteal -m integration

bench: .venv/with-test .venv/with-bench
	$(BIN)/python -m benchmarks $(BENCH)

# Kills racing writers 1,000 times, and looks for every write that was acknowledged. Then the exhaustive tests.
soak: .venv/with-test
	$(BIN)/python -m tests.soak
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m soak

# Writes docs/reference/ from the code.
docs: .venv/with-test
	$(BIN)/python -m scripts.reference

# Takes the screenshots in docs/pictures/ from the demo.
pictures: .venv/with-test .venv/with-integration
	$(BIN)/python -m scripts.pictures

# Pins the versions that are installed in .venv, and keeps the pins of the packages that are not.
constraints: $(BIN)/uv
	$(BIN)/uv pip freeze --python $(BIN)/python --exclude-editable > .venv/installed.txt
	awk -F== '!pinned[$$1]++' .venv/installed.txt constraints.txt | LC_ALL=C sort -t= -k1,1 -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# uv is much faster, but does not read pip's configuration, so pip is the fallback.
.venv/with-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e '.[$*]' \
		|| $(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
