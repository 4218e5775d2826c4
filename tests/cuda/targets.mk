# The targets that test the CUDA back end. The stand-in for the driver needs NVRTC and NVIDIA's headers.
CUDA_FILES := $(if $(wildcard /usr/local/cuda/include/cusolverDn.h),,$(VENV)/group-cuda-test)

# Set GPU_PYTHON to an interpreter that has Fusible, NumPy and pytest, and nothing is built or installed.
GPU_PYTHON ?= $(VENV)/bin/python

.PHONY: test-stand-in test-gpu
test: test-stand-in
lint: $(CUDA_FILES)

test-stand-in: system-test build/python/installed $(VENV)/group-test $(CUDA_FILES)
	$(VENV)/bin/python tests/cuda/with_stand_in.py $(VENV)/bin/python -m pytest tests/cuda --capture=sys \
	  --numprocesses $(JOBS) --maxprocesses 4

test-gpu: $(if $(filter file,$(origin GPU_PYTHON)),build/python/installed $(VENV)/group-demo $(VENV)/group-test)
	$(GPU_PYTHON) -m pytest tests/cuda $(ARGS)
	FUSIBLE_DEVICE=cuda $(GPU_PYTHON) -m pytest tests/python $(ARGS)
