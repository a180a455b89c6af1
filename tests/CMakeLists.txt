find_package(GTest REQUIRED)

# convtune_test(FOLDER [USES folder...]) builds the folder's *_test.cpp into test-FOLDER and registers it with CTest.
function(convtune_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  if(folder IN_LIST CONVTUNE_FOLDERS)
    list(PREPEND arg_USES ${folder})
  endif()
  list(TRANSFORM arg_USES PREPEND convtune_)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test-${folder} ${sources})
  target_include_directories(test-${folder} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test-${folder} PRIVATE ${arg_USES} GTest::gmock_main)
  target_compile_options(test-${folder} PRIVATE -O0)  # test code takes longer to optimise than to run
  convtune_warnings(test-${folder})
  add_test(NAME ${folder} COMMAND test-${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder IN LISTS CONVTUNE_FOLDERS ITEMS fuzz)
  add_subdirectory(${folder})
endforeach()
