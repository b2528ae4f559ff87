# The same module as the Makefile builds, and the test programs. -DPG_CONFIG picks the server.
cmake_minimum_required(VERSION 3.20)

file(STRINGS serialgrain.control version_line REGEX "^default_version")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The type of build")
project(serialgrain VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS serialgrain.control)

option(BUILD_TESTING "Build the test programs" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-unused-parameter)
set(backend_options
    -fno-exceptions -fno-rtti -fno-strict-aliasing -fwrapv -fno-semantic-interposition -fno-plt)

find_path(BOOST_HEADERS boost/lockfree/queue.hpp REQUIRED)
find_program(PG_CONFIG pg_config REQUIRED)
foreach(directory includedir includedir-server libdir pkglibdir sharedir)
  execute_process(COMMAND ${PG_CONFIG} --${directory} OUTPUT_VARIABLE pg_${directory}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

# The core is not given the server's include path, so it cannot come to depend on the server.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/core/*.cpp src/core/*.h)
add_library(core STATIC ${core_sources})
set_target_properties(core PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(core PUBLIC src)
target_include_directories(core SYSTEM PUBLIC ${BOOST_HEADERS})
target_compile_options(core PRIVATE ${backend_options})

file(GLOB_RECURSE pg_sources CONFIGURE_DEPENDS src/pg/*.cpp)
set(exports ${PROJECT_SOURCE_DIR}/src/exports.map)
add_library(serialgrain MODULE ${pg_sources})
set_target_properties(serialgrain PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
target_include_directories(serialgrain SYSTEM PRIVATE ${pg_includedir-server} ${pg_includedir})
target_compile_options(serialgrain PRIVATE ${backend_options})
target_compile_definitions(serialgrain PRIVATE SERIALGRAIN_VERSION="${version}")
target_link_libraries(serialgrain PRIVATE core)
target_link_options(serialgrain PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic)

file(GLOB_RECURSE parts CONFIGURE_DEPENDS sql/extension/*.sql sql/updates/*.sql)
function(join_script name)
  set(script ${PROJECT_BINARY_DIR}/${name}.sql)
  add_custom_command(OUTPUT ${script} DEPENDS ${parts}
                     COMMAND ${PROJECT_SOURCE_DIR}/scripts/join-sql ${ARGN} > ${script})
  add_custom_target(${name} ALL DEPENDS ${script})
  install(FILES ${script} DESTINATION ${pg_sharedir}/extension)
endfunction()
join_script(serialgrain--${version})
foreach(part ${parts})
  if(part MATCHES "/updates/([0-9.]+)--")
    join_script(serialgrain--${CMAKE_MATCH_1}--${version} ${CMAKE_MATCH_1})
  endif()
endforeach()

install(TARGETS serialgrain DESTINATION ${pg_pkglibdir})
install(FILES serialgrain.control DESTINATION ${pg_sharedir}/extension)

if(BUILD_TESTING)
  enable_testing()
  file(GLOB test_projects CONFIGURE_DEPENDS test/*/CMakeLists.txt)
  foreach(test_project ${test_projects})
    cmake_path(GET test_project PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endif()
