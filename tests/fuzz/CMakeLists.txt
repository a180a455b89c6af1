add_library(fuzz-targets OBJECT targets.cpp)
target_include_directories(fuzz-targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz-targets PUBLIC convtune_formats convtune_cache convtune_providers GTest::gtest)
convtune_warnings(fuzz-targets)

if(CONVTUNE_FUZZ)  # scripts/fuzz sets it, with Clang and the sanitizers
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz-targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz-targets PRIVATE -O0)
endif()

convtune_test(fuzz)
target_link_libraries(test-fuzz PRIVATE fuzz-targets)
