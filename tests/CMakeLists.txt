find_package(GTest REQUIRED)

# convtune_test(FOLDER SOURCES file... [USES folder...]) builds the program test-FOLDER and registers it with CTest.
function(convtune_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  list(TRANSFORM arg_USES PREPEND convtune_)
  add_executable(test-${folder} ${arg_SOURCES})
  target_include_directories(test-${folder} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test-${folder} PRIVATE convtune_${folder} ${arg_USES} GTest::gmock_main)
  target_compile_options(test-${folder} PRIVATE -O0)  # test code takes longer to optimise than to run
  convtune_warnings(test-${folder})
  add_test(NAME ${folder} COMMAND test-${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder IN LISTS CONVTUNE_FOLDERS)
  add_subdirectory(${folder})
endforeach()
