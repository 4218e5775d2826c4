# Each reader has a check, which the ordinary tests run on its seeds, and a fuzzer that calls the same check.
set(readers program npy safetensors kernel_cache)
list(TRANSFORM readers APPEND .cpp OUTPUT_VARIABLE check_sources)
add_library(fuzz_checks STATIC ${check_sources})
target_include_directories(fuzz_checks PRIVATE ../cpp ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_checks PUBLIC Fusible::fusible PRIVATE fusible_dependencies)
target_compile_options(fuzz_checks PRIVATE -O0 -Wall -Wextra $<$<BOOL:${FUSIBLE_WARNINGS_AS_ERRORS}>:-Werror>)

target_sources(fusible_tests PRIVATE seeds_test.cpp)
target_link_libraries(fusible_tests PRIVATE fuzz_checks)
set_source_files_properties(seeds_test.cpp TARGET_DIRECTORY fusible_tests
                            PROPERTIES COMPILE_DEFINITIONS FUSIBLE_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

# Without FUSIBLE_BUILD_FUZZERS these do not link, and only tell clang-tidy how their sources compile.
foreach(reader ${readers})
  add_executable(fuzz_${reader} EXCLUDE_FROM_ALL entry.cpp)
  target_compile_definitions(fuzz_${reader} PRIVATE CHECK=check_${reader})
  target_link_libraries(fuzz_${reader} PRIVATE fuzz_checks -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_program PRIVATE word_mutator.cpp)
target_include_directories(fuzz_program PRIVATE ${PROJECT_SOURCE_DIR}/src)
if(FUSIBLE_BUILD_FUZZERS)
  target_compile_options(fusible PRIVATE -fsanitize=fuzzer-no-link)
endif()
