find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE core GTest::gtest_main)
add_test(NAME unit COMMAND unit_tests)
