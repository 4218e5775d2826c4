# The targets that test the CUDA back end. The stand-in for the driver needs NVRTC and NVIDIA's headers.
CUDA_FILES := $(if $(wildcard /usr/local/cuda/include/cusolverDn.h),,$(VENV)/group-cuda-test)

# Set GPU_PYTHON to an interpreter that has Fusible, NumPy and pytest, and nothing is built or installed.
GPU_PYTHON ?= $(VENV)/bin/python
GPU ?= cuda

# tests/python with a GPU as the default device. It makes so many kernels that NVRTC is left out.
ON_STAND_IN := FUSIBLE_DEVICE=cuda STAND_IN_SKIP_NVRTC=1 $(VENV)/bin/python tests/cuda/with_stand_in.py \
  $(VENV)/bin/python -m pytest --capture=sys --numprocesses $(JOBS) --dist worksteal
QUICK_PART := sharing devices profile handover numpy_methods

.PHONY: test-stand-in test-stand-in-all test-gpu
test: test-stand-in
lint: $(CUDA_FILES)

test-stand-in: system-test build/python/installed $(VENV)/group-test $(CUDA_FILES)
	$(VENV)/bin/python tests/cuda/with_stand_in.py $(VENV)/bin/python -m pytest tests/gpu tests/cuda --capture=sys \
	  --numprocesses $(JOBS) --maxprocesses 4
	$(ON_STAND_IN) --maxprocesses 4 $(QUICK_PART:%=tests/python/test_%.py)

test-stand-in-all: system-test build/python/installed $(VENV)/group-demo $(VENV)/group-test $(CUDA_FILES)
	$(ON_STAND_IN) $(ARGS)

test-gpu: $(if $(filter file,$(origin GPU_PYTHON)),build/python/installed $(VENV)/group-demo $(VENV)/group-test)
	TEST_GPU=$(GPU) $(GPU_PYTHON) -m pytest tests/gpu $(if $(filter cuda,$(GPU)),tests/cuda) $(ARGS)
	FUSIBLE_DEVICE=$(GPU) $(GPU_PYTHON) -m pytest tests/python $(ARGS)
