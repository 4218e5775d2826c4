# Each target installs what it needs, makes .venv and builds. ARGS goes to the demo or the benchmark.
PYTHON ?= python3
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
VENV := .venv
BENCH_PYTHON ?= $(VENV)/bin/python

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# With these, the Python build, the C++ build and the wheels share their objects, so the library compiles once.
export CMAKE_CXX_COMPILER_LAUNCHER = $(shell command -v ccache)
ifeq ($(origin CXX),default)
export CXX := c++
endif
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime

# A newer compiler's warnings must not stop a user's build.
WARNINGS_AS_ERRORS ?= OFF
test lint: WARNINGS_AS_ERRORS := ON
PIP_OPTIONS = --quiet --no-build-isolation --no-deps -Ccmake.define.FUSIBLE_WARNINGS_AS_ERRORS=$(WARNINGS_AS_ERRORS)

CPP_FILES := $(shell find . \( -name '.?*' -o -path ./build -o -path ./dist \) -prune \
                          -o \( -name '*.cpp' -o -name '*.h' \) -print | sort)
# Folders are listed too, so that a file that is removed or renamed counts as a change.
PACKAGE_SOURCES := pyproject.toml CMakeLists.txt python/CMakeLists.txt \
                   $(shell find cli cmake include src python/binding) $(shell find python/fusible -name '*.py')

.PHONY: demo models test test-loops test-models lint bench wheel api format clean configure-cpp configure-apart
.DELETE_ON_ERROR:
.NOTPARALLEL:

demo: build/python/installed $(VENV)/group-demo
	$(VENV)/bin/python examples/kmeans.py $(ARGS)

models: build/python/installed $(VENV)/group-models
	for name in generate_text search_sentences classify_image; do $(VENV)/bin/python examples/$$name.py || exit; done

# The Python tests run again with the small tier off, since most of their arrays would never meet a plan. These
# choose for themselves, run in other processes, or are about large arrays or other libraries.
ONLY_ONCE := api array_api_consumers bench cli dask demo docs input_limits interrupts labelled_and_plotted layers \
  long_runs loops loops_decorator neighbours onnx_nodes process random_programs runner runner_code scarcity \
  small_calls small_tier training_example

test: system-test build/python/installed $(VENV)/group-demo $(VENV)/group-test configure-cpp
	cmake --build build/cpp
	ctest --test-dir build/cpp --output-on-failure --no-tests=error --parallel $(JOBS)
	$(VENV)/bin/python -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist worksteal
	$(VENV)/bin/python -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist worksteal --plans \
	  $(ONLY_ONCE:%=--ignore=tests/python/test_%.py)

test-loops: build/python/installed $(VENV)/group-test
	cd tests/python && ../../$(VENV)/bin/python -m random_loops --programs 100000 $(ARGS)

test-models: build/python/installed $(VENV)/group-test $(VENV)/group-models-test
	$(VENV)/bin/python -m pytest tests/models tests/python/test_nn.py

# clang-tidy reads the compile commands of both builds, and mypy reads the demo's imports.
lint: system-lint build/python/installed $(VENV)/group-demo $(VENV)/group-lint configure-apart
	@echo clang-format-19 --dry-run --Werror ...
	@clang-format-19 --dry-run --Werror $(CPP_FILES)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/python scripts/check_layers.py
	@echo scripts/clang-tidy ...
	@JOBS=$(JOBS) scripts/clang-tidy $(filter %.cpp,$(CPP_FILES))

# The peers take gigabytes. Set BENCH_PYTHON to an interpreter that has them and Fusible, and nothing is installed.
bench: $(if $(filter file,$(origin BENCH_PYTHON)),build/python/installed $(VENV)/group-bench)
	$(BENCH_PYTHON) bench/measure.py $(ARGS)
ifeq ($(filter --only% --libraries% --workloads% --json% --device%,$(ARGS)),)
	$(BENCH_PYTHON) bench/measure.py $(ARGS) --workloads shapes
	$(BENCH_PYTHON) bench/measure.py --workloads steps --libraries jax.jit,fusible
	$(BENCH_PYTHON) bench/measure.py --workloads library --libraries numpy,fusible
	$(BENCH_PYTHON) bench/whole.py
	$(BENCH_PYTHON) bench/statements.py
	$(BENCH_PYTHON) bench/loops.py
	$(BENCH_PYTHON) bench/functions.py
	$(BENCH_PYTHON) bench/limits.py
	$(BENCH_PYTHON) bench/training.py
	$(BENCH_PYTHON) bench/models.py --memory
	$(BENCH_PYTHON) bench/pretrained.py
	$(BENCH_PYTHON) bench/threads.py
	$(BENCH_PYTHON) bench/compile_time.py
endif

# One wheel for Python 3.11, and one on the stable ABI for 3.12 and later. `make wheel-3.12` builds only that.
wheel: wheel-3.11 wheel-3.12

wheel-%: system-build
	scripts/build-wheel $* $(PIP_OPTIONS)

# Writes the type stubs, docs/reference.md and the lists of public names. Run it after adding to the API.
api: build/python/installed $(VENV)/group-api
	$(VENV)/bin/python scripts/update_api.py

format: system-lint $(VENV)/group-lint
	@echo clang-format-19 -i ...
	@clang-format-19 -i $(CPP_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf $(VENV) build dist kmeans.png .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

.PHONY: system-build system-test system-lint system-sanitize system-opencl
system-build system-test system-lint system-sanitize system-opencl: system-%:
	@scripts/install-dependencies $*

# Dependency groups need pip 25.1.
$(VENV)/created: | system-build
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=25.1'
	@touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(VENV)/bin/python -m pip install --quiet --group $*
	@touch $@

build/python/installed: $(VENV)/group-build $(PACKAGE_SOURCES) | system-build
	@echo "Building the Python package. The first build takes a few minutes."
	$(VENV)/bin/python -m pip install $(PIP_OPTIONS) -e . -Cbuild-dir=build/python
	@touch $@

# The second is never built. It shows clang-tidy each file by itself, which also finds an include that is missing.
configure-apart: CMAKE_OPTIONS := -DCMAKE_UNITY_BUILD=OFF
configure-cpp configure-apart: configure-%: system-test
	cmake -S . -B build/$* -G Ninja --log-level=WARNING -DFUSIBLE_PRECOMPILE_HEADERS=ON $(CMAKE_OPTIONS) \
	  -DFUSIBLE_BUILD_TESTS=ON -DFUSIBLE_BUILD_EXAMPLES=ON -DFUSIBLE_WARNINGS_AS_ERRORS=ON

include tests/cuda/targets.mk
include tests/opencl/targets.mk
include tests/sanitizers.mk
include tests/arm/targets.mk
