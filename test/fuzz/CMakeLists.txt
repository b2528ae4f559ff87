# Only in a build whose every file is instrumented: see test/suites/fuzz.py.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(template_fuzzer template_fuzzer.cpp)
  target_link_libraries(template_fuzzer PRIVATE core)
  target_link_options(template_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
