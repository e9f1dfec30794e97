PYTHON ?= python3
BIN := .venv/bin
EXAMPLES := $(filter-out scenarios/shared-cluster.yaml scenarios/starter.% scenarios/budget% scenarios/programme.csv,$(wildcard scenarios/*.yaml scenarios/*.xlsx scenarios/*.csv))

.PHONY: demo test quick lint bench docs fuzz

demo: .venv/.installed
	for file in $(EXAMPLES); do $(BIN)/trainbudget run $$file || exit; echo; done
	$(BIN)/trainbudget run scenarios/budget.yaml --format json -o reports/approved
	$(BIN)/trainbudget run scenarios/budget.yaml --from reports/approved/budget.json --actuals scenarios/budget-invoices.csv
	$(BIN)/trainbudget allocate scenarios/lumi-grant.yaml --usage scenarios/lumi-usage.txt --set 'data ablations.status=done' \
		--set pilot.status=done --set 'main run.steps_done=59000' --set 'main run.discarded_gpu_hours=2780'
	@# One run of this example does not fit, on purpose.
	$(BIN)/trainbudget allocate scenarios/shared-cluster.yaml || test $$? = 1

test: lint
	$(BIN)/pytest -n auto --dist loadfile

quick: .venv/.installed-dev
	$(BIN)/pytest -n auto --dist loadfile -m 'not slow'

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(JOBS)

docs: .venv/.installed-dev
	$(BIN)/python -m scripts.field_reference

fuzz: .venv/.installed-dev
	$(BIN)/pytest -n auto tests/fuzz --hypothesis-profile=long

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	$(BIN)/python -m compileall -q trainbudget_batch
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[$*]'
	touch $@
