PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
PHOTOS ?= $(wildcard ../shared/data/photos)

.PHONY: demo train-demo setup browser check test gpu-check lint format benchmark

demo: .venv-lite/installed
	.venv-lite/bin/capwap-bench demo

# docs/guides/training.md says what PHOTOS holds. Without it, the pictures are drawn.
train-demo: .venv/installed
	$(BIN)/python -m benchmarks.reproductions.train_demo dist/train-demo $(PHOTOS)

setup: .venv/installed
	$(BIN)/capwap-bench setup

browser: .venv/installed
	$(BIN)/python -m benchmarks.browser

check: lint
	$(PYTEST) -m "not slow"

test: lint setup browser
	$(PYTEST)

gpu-check: .venv/installed
	$(BIN)/pytest tests/gpu --gpu

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# docs/results/README.md says what DATA holds.
benchmark: setup browser
	$(if $(DATA),,$(error Name the data: make benchmark DATA=FOLDER))
	$(BIN)/python -m benchmarks.speed.reader_speed $(DATA)/capvqa
	$(BIN)/python -m benchmarks.speed.engines $(DATA)/capvqa
	$(BIN)/python -m benchmarks.speed.install_size
	$(BIN)/python -m benchmarks.speed.startup
	$(BIN)/python -m benchmarks.speed.scaling $(DATA)/capvqa
	$(BIN)/python -m benchmarks.speed.ngram_speed $(DATA)/coco/karpathy_test_references.json $(DATA)/systems/vinvl2021.json
	$(BIN)/python -m benchmarks.agreement.ngram_agreement $(DATA)
	$(BIN)/python -m benchmarks.agreement.scene_graphs $(DATA)/human/flickr8k $(DATA)/spice/factual_dev.csv
	$(BIN)/python -m benchmarks.agreement.chair $(DATA)
	$(BIN)/python -m benchmarks.agreement.language
	$(BIN)/python -m benchmarks.agreement.languages $(DATA)
	$(BIN)/python -m benchmarks.speed.conversion $(DATA)/vqa_sets/gqa/val_balanced_questions.json
	$(BIN)/python -m benchmarks.agreement.calibration
	$(BIN)/python -m benchmarks.speed.agreement_speed $(DATA)/human/flickr8k
	$(BIN)/python -m benchmarks.agreement.human_ratings $(DATA) --work dist/agreement
	$(BIN)/python -m benchmarks.agreement.blend $(DATA) dist/agreement
	$(BIN)/python -m benchmarks.speed.blend_speed $(DATA)
	$(BIN)/python -m benchmarks.speed.fast_precision $(DATA) dist/fast
	$(BIN)/python -m benchmarks.speed.leaderboard_speed $(DATA)
	$(BIN)/python -m benchmarks.speed.stream_speed $(DATA)
	$(BIN)/python -m benchmarks.speed.stream_speed $(DATA) --ray
	$(BIN)/python -m benchmarks.agreement.readers $(DATA) dist/readers
	$(BIN)/python -m benchmarks.agreement.audit $(DATA)
	$(BIN)/python -m benchmarks.agreement.picture_ratings $(DATA)
	$(BIN)/python -m benchmarks.agreement.claims $(DATA)
	$(BIN)/python -m benchmarks.agreement.claims $(DATA) --sets faithscore --metrics asked_whole
	$(BIN)/python -m benchmarks.agreement.claims $(DATA) --sets dfoil sugarcrepe context_matters --metrics supported_claims
	$(BIN)/python -m benchmarks.agreement.audit $(DATA) --pictures
	$(BIN)/python -m benchmarks.agreement.long_audit $(DATA)
	$(BIN)/python -m benchmarks.speed.serve_speed $(DATA)
	$(BIN)/python -m benchmarks.speed.judge_speed $(DATA)
	$(BIN)/python -m benchmarks.agreement.choices $(DATA)
	$(BIN)/python -m benchmarks.agreement.choices $(DATA) --people
	$(BIN)/python -m benchmarks.agreement.written_questions $(DATA) dist/questions
	$(BIN)/python -m benchmarks.speed.choice_speed $(DATA)
	$(BIN)/python -m benchmarks.reproductions.leaderboard $(DATA) dist/leaderboard
	$(BIN)/python -m benchmarks.reproductions.vlm $(DATA) dist/vlm
	$(BIN)/python -m benchmarks.reproductions.capwap_runs $(DATA) dist/capwap
	$(BIN)/python -m benchmarks.reproductions.capwap_fixed $(DATA)
	$(BIN)/python -m benchmarks.reproductions.capwap_tables $(DATA) dist/capwap
	$(BIN)/python -m benchmarks.reproductions.grounded $(DATA) dist/capwap
	$(BIN)/python -m benchmarks.speed.capwap_speed dist/capwap
	$(BIN)/python -m benchmarks.reproductions.siglip_runs $(DATA) dist/siglip
	$(BIN)/python -m benchmarks.reproductions.capwap_siglip $(DATA) dist/siglip
	$(BIN)/python -m benchmarks.reproductions.rairl_captions $(DATA)
	$(BIN)/python -m benchmarks.reproductions.rairl_rewards $(DATA) dist/siglip

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --all-extras -r pyproject.toml --editable .
	$(BIN)/python -m compileall -q capwap_eval capwap_train plugins
	touch $@

.venv-lite/installed: pyproject.toml lite/pyproject.toml lite/hatch_build.py
	$(PYTHON) -m venv .venv-lite
	.venv-lite/bin/python -m pip install --quiet --no-compile --editable ./lite
	touch $@
