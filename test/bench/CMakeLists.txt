find_package(Threads REQUIRED)
find_library(LIBPQ pq HINTS ${pg_libdir} REQUIRED)

add_executable(load load.cpp)
target_include_directories(load SYSTEM PRIVATE ${pg_includedir})
target_link_libraries(load PRIVATE ${LIBPQ} Threads::Threads)
