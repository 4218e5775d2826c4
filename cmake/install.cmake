# What `cmake --install` gives to find_package(Fusible).
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Fusible)

install(TARGETS fusible fusible_dependencies EXPORT FusibleTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/fusible TYPE INCLUDE)
install(EXPORT FusibleTargets NAMESPACE Fusible:: DESTINATION ${package_folder})
install(FILES LICENSE NOTICE.md licenses/Apache-2.0.txt TYPE DOC)

configure_file(cmake/FusibleConfig.cmake.in FusibleConfig.cmake @ONLY)
# No public name goes away, so a later version serves for an earlier one.
write_basic_package_version_file(FusibleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/FusibleConfig.cmake ${PROJECT_BINARY_DIR}/FusibleConfigVersion.cmake
        DESTINATION ${package_folder})
