# It links only in a build whose every file is instrumented: see test/suites/fuzz.py.
add_executable(template_fuzzer EXCLUDE_FROM_ALL template_fuzzer.cpp)
target_link_libraries(template_fuzzer PRIVATE core)
target_link_options(template_fuzzer PRIVATE -fsanitize=fuzzer)
