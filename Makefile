# Each target makes the virtual environment that it needs.

PYTHON ?= python3
SCHEMA := graphops/formats/schema
SERVING_SCHEMA := graphops/serving/schema

.PHONY: demo test lint docs oracle cuda package aarch64 bench schema clean

demo: .venv-demo/ready
	.venv-demo/bin/python examples/block_lstm.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q -n auto --dist worksteal

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/mypy tests/typing/user_code.py
	$(PYRIGHT) --pythonpath .venv-lint/bin/python
	.venv-lint/bin/lint-imports
	.venv-lint/bin/$(PROTOC) --descriptor_set_out=.venv-lint/descriptors.binpb
	cmp .venv-lint/descriptors.binpb $(SCHEMA)/descriptors.binpb
	.venv-lint/bin/$(SERVING_PROTOC) --descriptor_set_out=.venv-lint/descriptors.binpb
	cmp .venv-lint/descriptors.binpb $(SERVING_SCHEMA)/descriptors.binpb

# The site, in build/site. A broken link or anchor fails the build.
docs: .venv-docs/ready
	.venv-docs/bin/mkdocs build

oracle: .venv-oracle/tf-keras .venv-oracle/tensorflow-serving-api
	.venv-oracle/bin/python -m pytest -q -n auto --dist worksteal -m oracle

# First in Numba's simulator; then on a GPU, or else on a stand-in for its driver.
cuda: .venv-cuda/ready
	NUMBA_ENABLE_CUDASIM=1 .venv-cuda/bin/python -m pytest -q -n auto --dist worksteal tests/cuda graphops/cuda/driver/memory.py
	.venv-cuda/bin/python -m pytest -q -n auto --dist worksteal tests/cuda

# The oldest and the newest Python. Others: make package PYTHONS="python3.12 /opt/bin/python3.13"
CONDA_PYTHON_3_14 := $(CURDIR)/.venv-conda/bin/python3.14
PYTHONS ?= python3.11 $(or $(shell command -v python3.14),$(if $(shell command -v micromamba),$(CONDA_PYTHON_3_14)))
package: .venv-test/ready $(filter $(CONDA_PYTHON_3_14),$(PYTHONS))
	PYTHONS="$(PYTHONS)" .venv-test/bin/python -m pytest -q -m package tests/test_installing.py tests/compiling

# Under qemu-user. Other tests: .venv-aarch64/bin/python -m pytest FILES
aarch64: .venv-aarch64/bin/python
	grep -v '^#' tests/aarch64/subset.txt | xargs $< -m pytest -q

bench: .venv-bench/openvino
	.venv-bench/bin/python benchmarks/models.py
	.venv-bench/bin/python benchmarks/models.py --threads 2
	.venv-bench/bin/python benchmarks/keras_files.py
	.venv-bench/bin/python benchmarks/strings.py
	.venv-bench/bin/python benchmarks/lstm.py
	.venv-bench/bin/python benchmarks/lstm.py --threads 2
	.venv-bench/bin/python benchmarks/overhead.py
	.venv-bench/bin/python benchmarks/ops.py
	.venv-bench/bin/python benchmarks/functions.py
	.venv-bench/bin/python benchmarks/layers.py
	.venv-bench/bin/python benchmarks/building.py
	.venv-bench/bin/python benchmarks/dynamic.py
	.venv-bench/bin/python benchmarks/training.py
	.venv-bench/bin/python benchmarks/scaling.py
	.venv-bench/bin/python benchmarks/serving.py
	.venv-bench/bin/python benchmarks/start.py --rounds 3
	.venv-bench/bin/python benchmarks/compiled.py examples/shapes.h5 --shape image=1..8,20,20,1

schema: .venv-lint/ready
	.venv-lint/bin/$(PROTOC) --descriptor_set_out=$(SCHEMA)/descriptors.binpb
	.venv-lint/bin/$(SERVING_PROTOC) --descriptor_set_out=$(SERVING_SCHEMA)/descriptors.binpb

clean:
	rm -rf .venv-* build dist *.egg-info

# Without the variable, its launcher would ask PyPI for a newer release at each run.
PYRIGHT := PYRIGHT_PYTHON_IGNORE_WARNINGS=1 .venv-lint/bin/pyright
PROTOC := python -m grpc_tools.protoc -I$(SCHEMA) --include_imports $(sort $(notdir $(wildcard $(SCHEMA)/*.proto)))
SERVING_PROTOC := python -m grpc_tools.protoc -I$(SERVING_SCHEMA) -I$(SCHEMA) error_codes.proto example.proto serving.proto

EXTRAS_test := [test,serve]
EXTRAS_lint := [test,serve,lint]
EXTRAS_docs := [dask,docs]
EXTRAS_oracle := [test,serve,oracle]
EXTRAS_cuda := [test,cuda,test-cuda]
EXTRAS_bench := [bench,serve]

.venv-%/ready: setup.cfg
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@

.venv-aarch64/bin/python: tests/aarch64/make_environment.sh .venv-test/ready
	$< .venv-aarch64 .venv-test/bin/python

$(CONDA_PYTHON_3_14):
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-conda --channel conda-forge python=3.14

# Its dependencies include a package that sends telemetry, and it runs without that.
.venv-bench/openvino: .venv-bench/ready
	.venv-bench/bin/python -m pip install --quiet --no-deps openvino
	touch $@

# They ask for TensorFlow's GPU build, and run on the CPU's.
.venv-oracle/tf-keras .venv-oracle/tensorflow-serving-api: .venv-oracle/ready
	.venv-oracle/bin/python -m pip install --quiet --no-deps $(@F)
	touch $@
