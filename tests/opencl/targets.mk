# The targets that test the OpenCL back end, on PoCL.
WITH_DEVICES := $(VENV)/bin/python tests/opencl/with_devices.py $(VENV)/bin/python -m pytest \
  --numprocesses $(JOBS) --dist worksteal

# Nearly all the time goes to PoCL's compiler, so the suites that make thousands of kernels turn its optimiser off.
ON_POCL := POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable POCL_WORK_GROUP_SPECIALIZATION=0 OCL_ICD_VENDORS=pocl.icd \
  POCL_CACHE_DIR=$(CURDIR)/build/opencl/unoptimised FUSIBLE_CACHE_DIR=$(CURDIR)/build/opencl/unoptimised
PROGRAMS ?= 20
QUICK_ON_POCL := sharing devices handover

.PHONY: test-opencl test-opencl-tools test-opencl-all
test: test-opencl

test-opencl: system-test build/python/installed $(VENV)/group-test
	$(ON_POCL) $(WITH_DEVICES) --maxprocesses 4 tests/gpu tests/opencl --ignore=tests/opencl/test_other_tools.py
	$(ON_POCL) FUSIBLE_DEVICE=opencl $(VENV)/bin/python -m pytest --numprocesses $(JOBS) --maxprocesses 4 \
	  --dist worksteal $(QUICK_ON_POCL:%=tests/python/test_%.py)

test-opencl-tools: system-opencl build/python/installed $(VENV)/group-test
	$(WITH_DEVICES) tests/opencl/test_other_tools.py

# PoCL keeps over 2 MB for each kernel, so each file has a process of its own.
test-opencl-all: test-opencl-tools $(VENV)/group-demo
	$(WITH_DEVICES) tests/gpu tests/opencl --ignore=tests/opencl/test_other_tools.py
	ls tests/python/test_*.py | $(ON_POCL) FUSIBLE_DEVICE=opencl xargs -n 1 -P $(JOBS) $(VENV)/bin/python -m pytest
	cd tests/python && $(ON_POCL) ../../$(VENV)/bin/python -m random_programs --device opencl --programs $(PROGRAMS)
