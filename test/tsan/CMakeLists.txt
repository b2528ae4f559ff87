find_package(GTest REQUIRED)
find_package(Threads REQUIRED)

add_executable(stress_test stress_test.cpp)
target_link_libraries(stress_test PRIVATE core GTest::gtest_main Threads::Threads)
