find_package(Threads REQUIRED)
find_library(LIBPQ pq HINTS ${pg_libdir} REQUIRED)

add_executable(load load.cpp)
target_include_directories(load SYSTEM PRIVATE ${pg_includedir})
target_link_libraries(load PRIVATE ${LIBPQ} Threads::Threads)

# Named and placed like a program, which is how the harness finds what it has built.
add_library(slow_disk MODULE slow_disk.cpp)
set_target_properties(slow_disk PROPERTIES PREFIX "" SUFFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
