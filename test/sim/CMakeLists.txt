file(GLOB sim_sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulator ${sim_sources})
target_link_libraries(simulator PRIVATE core)
