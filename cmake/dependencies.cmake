# Defines fusible_dependencies. scripts/install-dependencies lists the Debian packages.
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy-contrib libhwy)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
find_path(PTHREADPOOL_INCLUDE pthreadpool.h REQUIRED)
find_path(LIBDIVIDE_INCLUDE libdivide.h REQUIRED)

add_library(fusible_dependencies INTERFACE)
target_include_directories(fusible_dependencies SYSTEM INTERFACE ${PTHREADPOOL_INCLUDE} ${LIBDIVIDE_INCLUDE})
target_link_libraries(fusible_dependencies INTERFACE
  Threads::Threads fmt::fmt PkgConfig::SLEEF PkgConfig::HIGHWAY ${PTHREADPOOL_LIBRARY} ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(XBYAK_INCLUDE xbyak/xbyak.h REQUIRED)
  target_include_directories(fusible_dependencies SYSTEM INTERFACE ${XBYAK_INCLUDE})
  target_compile_definitions(fusible_dependencies INTERFACE XBYAK_NO_OP_NAMES)
endif()

if(SKBUILD)
  # A distribution's OpenBLAS may be older than the CPU, so the Python package carries a current one.
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import scipy_openblas32 as b; print(b.get_include_dir(), b.get_lib_dir(), sep=';', end='')"
    OUTPUT_VARIABLE blas_folders COMMAND_ERROR_IS_FATAL ANY)
  list(GET blas_folders 0 blas_include)
  list(GET blas_folders 1 blas_folder)
  set(FUSIBLE_BLAS_LIBRARY ${blas_folder}/libscipy_openblas${CMAKE_SHARED_LIBRARY_SUFFIX})
  target_include_directories(fusible_dependencies SYSTEM INTERFACE ${blas_include})
  target_link_libraries(fusible_dependencies INTERFACE ${FUSIBLE_BLAS_LIBRARY})
  target_compile_definitions(fusible_dependencies INTERFACE FUSIBLE_SCIPY_OPENBLAS)
else()
  pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas lapacke)
  target_link_libraries(fusible_dependencies INTERFACE PkgConfig::OPENBLAS)
endif()
