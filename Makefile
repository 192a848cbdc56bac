PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PACKAGES := .venv/packages
INSTALLED := .venv/installed
KERNELS := bimpm_runtime/kernels

.PHONY: install demo test lint benchmark reproduce requirements

install: $(INSTALLED)

# --clear, because an environment from another Python would go on running that one.
.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c '' || { echo "This needs Python $$(cat $<). Install it, or name it: make PYTHON=path"; exit 1; }
	$(PYTHON) -m venv --clear .venv

# --no-deps, because AllenNLP's own pins do not resolve.
$(PACKAGES): .venv/pyvenv.cfg requirements.txt pyproject.toml
	$(BIN)/pip install --no-deps -r requirements.txt
	$(BIN)/pip install --no-deps -e .
	@# allennlp-models tries an NLTK download on every command until this folder exists.
	mkdir -p .venv/nltk_data/tokenizers/punkt
	touch $@

$(INSTALLED): $(PACKAGES) $(wildcard $(KERNELS)/*.py)
	@echo "Compiling the CPU kernels, once."
	@$(BIN)/python -c 'import torch, bimpm_allennlp as b; mask = torch.ones(20, 3).bool(); x = b.LstmEncoder(4, num_layers=2, dropout=0.1)(torch.randn(20, 3, 4), mask); sum(b.BilateralMatcher(strategies=["full", "soft_alignment"])(x, mask, x, mask)).sum().backward()'
	@$(BIN)/python -c 'import bimpm_allennlp as b; b.PairPredictor.from_path("fixtures/stored/format_1/strong.tar.gz").predict("a", "b")'
	touch $@

demo: export ALLENNLP_LOG_LEVEL = WARNING
demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

# Idle threads must sleep, or the two test processes starve each other.
test: export OMP_WAIT_POLICY = passive
# glibc would hand each large tensor back to the system, and then fault it in again.
test: export MALLOC_MMAP_THRESHOLD_ = 1000000000
test: export MALLOC_TRIM_THRESHOLD_ = 1000000000
test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal $(if $(DATA),--data=$(DATA))

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ROWS)

reproduce: $(INSTALLED)
	$(BIN)/python -m reproduction $(if $(DATA),--data $(DATA)) $(ARGS)

# Needs uv.
requirements:
	uv pip compile --quiet --upgrade --universal --no-annotate --extra export --extra serve \
		--group allennlp --group dev --custom-compile-command "make requirements" \
		pyproject.toml -o requirements.txt
