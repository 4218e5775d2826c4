# Defines fusible_dependencies and FUSIBLE_BLAS_OPTIONS. scripts/install-dependencies lists the Debian packages, and
# FusibleConfig.cmake finds the linked ones again for a project that uses an installed Fusible.
if(CMAKE_SYSROOT)
  # Ccache makes this path relative while CMake probes the compiler. CMake would then name the folder as an option,
  # and its lapacke.h would hide that of the Python package's OpenBLAS.
  list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES ${CMAKE_SYSROOT}/usr/include)
endif()
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
set(FUSIBLE_SIMD_MODULES sleef libhwy-contrib libhwy)
pkg_check_modules(FUSIBLE_SIMD REQUIRED IMPORTED_TARGET ${FUSIBLE_SIMD_MODULES})
find_path(LIBDIVIDE_INCLUDE libdivide.h REQUIRED)
find_path(JSON_INCLUDE nlohmann/json.hpp REQUIRED)
find_path(OPENCL_INCLUDE CL/cl.h REQUIRED) # only the headers: the library is loaded when a device is named

add_library(fusible_dependencies INTERFACE)
target_include_directories(fusible_dependencies SYSTEM INTERFACE $<BUILD_INTERFACE:${LIBDIVIDE_INCLUDE}>
                           $<BUILD_INTERFACE:${JSON_INCLUDE}> $<BUILD_INTERFACE:${OPENCL_INCLUDE}>)
target_link_libraries(fusible_dependencies INTERFACE Threads::Threads fmt::fmt PkgConfig::FUSIBLE_SIMD ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(XBYAK_INCLUDE xbyak/xbyak.h REQUIRED)
  target_include_directories(fusible_dependencies SYSTEM INTERFACE $<BUILD_INTERFACE:${XBYAK_INCLUDE}>)
  target_compile_definitions(fusible_dependencies INTERFACE XBYAK_NO_OP_NAMES)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(FUSIBLE_VIXL_MODULES vixl)
  pkg_check_modules(FUSIBLE_VIXL REQUIRED IMPORTED_TARGET ${FUSIBLE_VIXL_MODULES})
  target_link_libraries(fusible_dependencies INTERFACE $<LINK_ONLY:PkgConfig::FUSIBLE_VIXL>)
elseif(FUSIBLE_BUILD_TESTS)
  pkg_check_modules(FUSIBLE_VIXL QUIET vixl) # for clang-tidy
endif()

if(SKBUILD)
  # A distribution's OpenBLAS may be older than the CPU, so the Python package carries a current one.
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import scipy_openblas32 as b; print(b.get_include_dir(), b.get_lib_dir(), sep=';', end='')"
    OUTPUT_VARIABLE blas_folders COMMAND_ERROR_IS_FATAL ANY)
  list(GET blas_folders 0 blas_include)
  list(GET blas_folders 1 blas_folder)
  set(FUSIBLE_BLAS_LIBRARY ${blas_folder}/libscipy_openblas${CMAKE_SHARED_LIBRARY_SUFFIX})
  set(FUSIBLE_BLAS_OPTIONS -isystem${blas_include} -DFUSIBLE_SCIPY_OPENBLAS)
  target_link_libraries(fusible_dependencies INTERFACE ${FUSIBLE_BLAS_LIBRARY})
else()
  set(FUSIBLE_BLAS_MODULES openblas lapacke)
  pkg_check_modules(FUSIBLE_BLAS REQUIRED IMPORTED_TARGET ${FUSIBLE_BLAS_MODULES})
  list(TRANSFORM FUSIBLE_BLAS_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE FUSIBLE_BLAS_OPTIONS)
  target_link_libraries(fusible_dependencies INTERFACE $<LINK_ONLY:PkgConfig::FUSIBLE_BLAS>)
endif()
