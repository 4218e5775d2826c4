cmake_minimum_required(VERSION 3.22)
project(Fusible VERSION 0.1.0 LANGUAGES CXX)

option(FUSIBLE_BUILD_CLI "Build the fusible command" ${PROJECT_IS_TOP_LEVEL})
option(FUSIBLE_BUILD_TESTS "Build the C++ tests" OFF)
option(FUSIBLE_BUILD_FUZZERS "Build the fuzzers with the tests; needs Clang" OFF)
option(FUSIBLE_BUILD_EXAMPLES "Build the C++ example" OFF)
option(FUSIBLE_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(FUSIBLE_PORTABLE_WHEEL "Lay the Python package out for auditwheel" OFF)
option(FUSIBLE_PRECOMPILE_HEADERS "Precompile the headers of other libraries" OFF)
option(FUSIBLE_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/precompile.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB arm_sources src/backend/cpu/arm/*.cpp)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "/backend/cpu/x86/")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(FILTER sources EXCLUDE REGEX "/backend/cpu/arm/")
endif()
add_library(fusible STATIC ${sources})
add_library(Fusible::fusible ALIAS fusible)
target_compile_features(fusible PUBLIC cxx_std_20)
target_include_directories(fusible PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(fusible PRIVATE fusible_dependencies)
# An op adds itself to the list that the parser reads, so its object is needed even if nothing calls it.
target_link_options(fusible INTERFACE "LINKER:--whole-archive,$<TARGET_FILE:$<TARGET_NAME:fusible>>,--no-whole-archive")
fusible_precompile(fusible <fmt/format.h>)
set_source_files_properties(src/runtime/system_info.cpp PROPERTIES COMPILE_DEFINITIONS FUSIBLE_VERSION="${PROJECT_VERSION}")
# Without this, which Highway's own build has, GCC copies a 2 KiB table to the stack for each vector that it sorts.
set_source_files_properties(src/backend/cpu/library/vqsort.cpp PROPERTIES COMPILE_OPTIONS -fmerge-all-constants)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # Clang 19 blames the caller of stable_sort for a deprecated function that libstdc++ 12 uses inside it.
  target_compile_options(fusible PRIVATE -Wno-deprecated-declarations)
  # UBSan looks for a function's type in the bytes before it, and generated code may begin a mapping.
  set_source_files_properties(src/backend/cpu/jit/generator.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS -fno-sanitize=function)
  # libdivide 3.0 has an ill-formed template that nothing uses, and Clang 19 rejects it as soon as it is parsed.
  set_source_files_properties(src/kernel/parameter.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-fdelayed-template-parsing;-Wno-unknown-warning-option;-Wno-delayed-template-parsing-in-cxx20")
endif()
# Small ops spend their time on calls and on clearing small structs, for which GCC would use the slow `rep stos`.
set(FUSIBLE_SMALL_WORK_OPTIONS -fno-plt)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND FUSIBLE_SMALL_WORK_OPTIONS -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
target_compile_options(fusible PRIVATE ${FUSIBLE_SMALL_WORK_OPTIONS})
# A product and a sum must round separately, or the back ends would differ.
target_compile_options(fusible PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi)
if(FUSIBLE_WARNINGS_AS_ERRORS)
  target_compile_options(fusible PRIVATE -Werror)
endif()

# The files of each of these folders instantiate the same templates, and compile four times as fast together.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(fusible PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
foreach(folder ops/linalg ops/nn ops/sort transforms/control transforms/derive transforms/program transforms/text
               backend/gpu backend/gpu/cuda backend/gpu/library backend/gpu/opencl backend/gpu/source
               backend/cpu/scalar loops/run loops/write)
  file(GLOB together src/${folder}/*.cpp)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${together} PROPERTIES UNITY_GROUP ${group})
endforeach()

# Only these files need VIXL's headers and macros.
list(TRANSFORM FUSIBLE_VIXL_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE vixl_options)
set_source_files_properties(${arm_sources} PROPERTIES COMPILE_OPTIONS "${vixl_options};${FUSIBLE_VIXL_CFLAGS_OTHER}")
if(FUSIBLE_BUILD_TESTS AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # This target is never built: it tells clang-tidy how the sources compile.
  add_library(fusible_arm OBJECT EXCLUDE_FROM_ALL ${arm_sources})
  target_compile_features(fusible_arm PRIVATE cxx_std_20)
  target_include_directories(fusible_arm PRIVATE include src)
endif()

# Only these files see which BLAS it is, so a compiler cache shares all others between the Python and C++ builds.
list(FILTER sources INCLUDE REGEX "/backend/cpu/library/(blas|lapack)[^/]*$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${FUSIBLE_BLAS_OPTIONS}")

if(FUSIBLE_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(SKBUILD)
  add_subdirectory(python)
elseif(FUSIBLE_INSTALL)
  include(cmake/install.cmake)
endif()
if(FUSIBLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  fusible_precompile(fusible_tests <fmt/format.h> <gtest/gtest.h>)
  add_subdirectory(tests/cuda)
  add_subdirectory(tests/opencl)
  add_subdirectory(tests/fuzz)
  if(FUSIBLE_INSTALL AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME Install.AnotherProjectFindsThePackage
             COMMAND ${PROJECT_SOURCE_DIR}/tests/install/run ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
  endif()
endif()
if(FUSIBLE_BUILD_EXAMPLES)
  add_executable(kmeans examples/kmeans.cpp)
  target_link_libraries(kmeans PRIVATE Fusible::fusible)
endif()
