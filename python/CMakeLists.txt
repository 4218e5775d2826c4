find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS binding/*.cpp)
# STABLE_ABI takes effect only where the wheel asks for it, as `make wheel` does.
nanobind_add_module(_core NOMINSIZE STABLE_ABI ${sources})
fusible_precompile(_core <nanobind/nanobind.h>)
target_link_libraries(_core PRIVATE Fusible::fusible)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include(), end='')"
                OUTPUT_VARIABLE numpy_include COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(_core SYSTEM PRIVATE ${numpy_include})
target_compile_options(_core PRIVATE ${FUSIBLE_SMALL_WORK_OPTIONS} -Wall -Wextra)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")

install(TARGETS _core LIBRARY DESTINATION fusible)
install(FILES ${FUSIBLE_BLAS_LIBRARY} DESTINATION fusible)
