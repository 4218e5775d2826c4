# The targets that build with Clang's sanitizers. docs/testing.md describes them.
FUZZERS ?= program npy safetensors kernel_cache
FUZZ_SECONDS ?= 600

.PHONY: sanitize fuzz
sanitize: sanitize-address sanitize-thread
fuzz: $(addprefix fuzz-,$(FUZZERS))

# ASan and TSan cannot share a build. The first also has UBSan, and serves the fuzzers.
address_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
address_OPTIONS := -DFUSIBLE_BUILD_FUZZERS=ON
thread_FLAGS := -fsanitize=thread

sanitize-%: configure-sanitizer-%
	cmake --build build/$* --target fusible_tests kmeans
	ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	  TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1 \
	  ctest --test-dir build/$* --output-on-failure --no-tests=error --parallel $(JOBS) $(ARGS)

fuzz-%: configure-sanitizer-address
	cmake --build build/address --target fuzz_$*
	tests/fuzz/run build/address/tests/fuzz $* -max_total_time=$(FUZZ_SECONDS) $(ARGS)

configure-sanitizer-%: system-sanitize
	cmake -S . -B build/$* -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_FLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer $($*_FLAGS)' $($*_OPTIONS) \
	  -DFUSIBLE_PRECOMPILE_HEADERS=ON -DFUSIBLE_BUILD_TESTS=ON -DFUSIBLE_BUILD_EXAMPLES=ON \
	  -DFUSIBLE_BUILD_CLI=OFF -DFUSIBLE_INSTALL=OFF -DFUSIBLE_WARNINGS_AS_ERRORS=ON
