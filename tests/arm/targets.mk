# The targets that cross-compile for AArch64 and run in QEMU. docs/arm.md describes them.
ARM_PROGRAMS ?= 80
ARM_ROOT := build/arm-root/emulate
ARM_ENV := build/wheel-arm/trial
ARM_PYTHON := $(CURDIR)/$(ARM_ENV)/bin/python

.PHONY: system-arm test-arm build-arm-cpp test-arm-cpp test-arm-python test-arm-bits bench-arm
test-arm: test-arm-cpp test-arm-python test-arm-bits
test-arm: WARNINGS_AS_ERRORS := ON

system-arm:
	@scripts/install-dependencies arm

$(ARM_ROOT): scripts/arm-sysroot | system-arm
	rm -rf $(@D)
	scripts/arm-sysroot $(@D)

wheel-arm: $(ARM_ROOT)

# The wheel's trial leaves it installed, and the tests run on that.
$(ARM_ENV)/ready: $(ARM_ROOT) $(PACKAGE_SOURCES) scripts/build-wheel | $(VENV)/created
	scripts/build-wheel arm $(PIP_OPTIONS)
	$(VENV)/bin/python -m pip --python $(ARM_PYTHON) install --quiet --no-compile mpmath scipy
	@touch $@

# These tests choose their back ends and make no arrays, so they run only once.
ARM_ONLY_ONCE := Cpu/Generated.*:Cpu/Guards.*:Narrow.*
# These map memory or code, and run again with the larger pages that AArch64 allows.
ARM_ON_PAGES := Buffer.*:BlockCache.*:Memory.*:Files.*:Cpu/Guards.Gather*:*.ReachesAcrossAHugeBody/*:Elementwise.*
ARM_GTEST := $(ARM_ROOT) build/arm/tests/cpp/fusible_tests --gtest_brief=1

test-arm-cpp: build-arm-cpp
	FUSIBLE_CPU=neon $(ARM_GTEST)
	FUSIBLE_CPU=neon FUSIBLE_TEST_PLANS=1 $(ARM_GTEST) --gtest_filter='-$(ARM_ONLY_ONCE)'
	FUSIBLE_CPU=portable $(ARM_GTEST) --gtest_filter='-$(ARM_ONLY_ONCE)'
	FUSIBLE_CPU=portable FUSIBLE_TEST_PLANS=1 $(ARM_GTEST) --gtest_filter='-$(ARM_ONLY_ONCE)'
	QEMU_PAGESIZE=16384 $(ARM_GTEST) --gtest_filter='$(ARM_ON_PAGES)'
	QEMU_PAGESIZE=65536 $(ARM_GTEST) --gtest_filter='$(ARM_ON_PAGES)'
	$(ARM_ROOT) build/arm/kmeans

build-arm-cpp: $(ARM_ROOT)
	cmake -S . -B build/arm -G Ninja --log-level=WARNING --no-warn-unused-cli --toolchain cmake/aarch64.cmake \
	  -DFUSIBLE_PRECOMPILE_HEADERS=ON -DFUSIBLE_BUILD_TESTS=ON -DFUSIBLE_BUILD_EXAMPLES=ON \
	  -DFUSIBLE_WARNINGS_AS_ERRORS=ON
	cmake --build build/arm

test-arm-python: $(ARM_ENV)/ready
	cd tests/python && seq 0 20 $$(($(ARM_PROGRAMS) - 1)) | \
	  xargs -P $(JOBS) -I {} $(ARM_PYTHON) -m random_programs --seed={} --programs=20 --failures=1

test-arm-bits: $(ARM_ENV)/ready build/python/installed $(VENV)/group-test
	PYTHONPATH=tests/python $(VENV)/bin/python tests/arm/same_bits.py record build/x86-results
	PYTHONPATH=tests/python $(ARM_PYTHON) tests/arm/same_bits.py compare build/x86-results

bench-arm: $(ARM_ENV)/ready
	$(ARM_PYTHON) bench/arm_loops.py
