find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fusible_tests ${test_sources})
target_include_directories(fusible_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fusible_tests PRIVATE Fusible::fusible fusible_dependencies GTest::gtest_main)
# Optimising the tests would cost far more time than it saves.
target_compile_options(fusible_tests PRIVATE -O0 -ffp-contract=off -Wall -Wextra)
if(FUSIBLE_WARNINGS_AS_ERRORS)
  target_compile_options(fusible_tests PRIVATE -Werror)
endif()
gtest_discover_tests(fusible_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
# Most arrays here are small, so these run again with the small tier off; see planned.cpp.
gtest_discover_tests(fusible_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_PREFIX Planned.
                     PROPERTIES TIMEOUT 300 ENVIRONMENT FUSIBLE_TEST_PLANS=1)

if(FUSIBLE_BUILD_EXAMPLES)
  add_test(NAME Example.FindsTheClusters COMMAND kmeans)
endif()
