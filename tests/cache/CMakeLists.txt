convtune_test(cache USES providers)

# How tests/cli/test_cache_header.py builds a program that links only cuDNN: one word a line.
set(includes "$<TARGET_PROPERTY:nvidia::cudnn,INTERFACE_INCLUDE_DIRECTORIES>")
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cudnn-command.txt CONTENT "${CMAKE_CXX_COMPILER}
-isystem$<JOIN:${includes},\n-isystem>
$<TARGET_FILE:nvidia::cudnn>
-Wl,-rpath,$<TARGET_FILE_DIR:nvidia::cudnn>
")

# tests/cli/test_cache_header_gpu.py builds this. The target lets clang-tidy see it, with a header that has no choices.
block()
  set(dtypes "fp16, fp32")
  set(layouts "nhwc, nchw")
  set(passes fwd)
  set(activations none)
  set(most_knobs 1)
  foreach(count target_count legacy_count graph_count)
    set(${count} 0)
  endforeach()
  foreach(rows targets legacy_rows graph_rows)
    set(${rows} "")
  endforeach()
  configure_file(${PROJECT_SOURCE_DIR}/cache/choices.hpp.in no-choices/choices.hpp @ONLY)
endblock()
add_library(header-consumer OBJECT EXCLUDE_FROM_ALL consumer/run_choices.cpp)
set_target_properties(header-consumer PROPERTIES UNITY_BUILD OFF)
target_include_directories(header-consumer SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/no-choices)
target_link_libraries(header-consumer PRIVATE nvidia::cudnn)
convtune_warnings(header-consumer)

add_executable(cache-benchmark EXCLUDE_FROM_ALL cache_benchmark.cpp)
target_include_directories(cache-benchmark PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(cache-benchmark PRIVATE CONVTUNE_RESULTS="${PROJECT_SOURCE_DIR}/results")
target_link_libraries(cache-benchmark PRIVATE convtune_cache convtune_formats benchmark::benchmark_main)
convtune_warnings(cache-benchmark)
