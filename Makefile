PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format benchmark

demo: .venv/installed
	$(BIN)/capwap-bench demo

test: lint
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# DATA is a folder with human_captions.json and questions.jsonl.
benchmark: .venv/installed
	$(if $(DATA),,$(error Name the data: make benchmark DATA=FOLDER))
	$(BIN)/python benchmarks/reader_speed.py $(DATA)
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/scaling.py $(DATA)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --all-extras -r pyproject.toml --editable .
	touch $@
