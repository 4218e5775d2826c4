find_package(CLI11 CONFIG REQUIRED)

add_executable(fusible_cli main.cpp)
set_target_properties(fusible_cli PROPERTIES OUTPUT_NAME fusible)
target_link_libraries(fusible_cli PRIVATE Fusible::fusible CLI11::CLI11)
target_compile_definitions(fusible_cli PRIVATE FUSIBLE_VERSION="${PROJECT_VERSION}")
target_compile_options(fusible_cli PRIVATE -Wall -Wextra)
# It only reads arguments, and optimising CLI11 fully takes longer than any file of the library.
target_compile_options(fusible_cli PRIVATE $<$<CONFIG:Release>:-O0>)

if(SKBUILD AND FUSIBLE_PORTABLE_WHEEL)
  # Such a wheel cannot know the way from bin/ to its libraries, so the program stays beside them.
  set_target_properties(fusible_cli PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  install(TARGETS fusible_cli RUNTIME DESTINATION fusible/bin)
  install(PROGRAMS launcher.py RENAME fusible DESTINATION ${SKBUILD_SCRIPTS_DIR})
elseif(SKBUILD)
  # The program lands in bin/, and its BLAS in the package's folder, whose place depends on the distribution.
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  set(folders lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages .)
  list(TRANSFORM folders REPLACE ".+" "$ORIGIN/../\\0/fusible")
  set_target_properties(fusible_cli PROPERTIES INSTALL_RPATH "${folders}")
  install(TARGETS fusible_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
elseif(FUSIBLE_INSTALL)
  install(TARGETS fusible_cli)
endif()
