convtune_test(cache USES cli)

# How tests/cli/test_cache_header.py builds a program that links only cuDNN: one word a line.
set(includes "$<TARGET_PROPERTY:nvidia::cudnn,INTERFACE_INCLUDE_DIRECTORIES>")
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cudnn-command.txt CONTENT "${CMAKE_CXX_COMPILER}
-isystem$<JOIN:${includes},\n-isystem>
$<TARGET_FILE:nvidia::cudnn>
-Wl,-rpath,$<TARGET_FILE_DIR:nvidia::cudnn>
")

add_executable(cache-benchmark EXCLUDE_FROM_ALL cache_benchmark.cpp)
target_include_directories(cache-benchmark PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(cache-benchmark PRIVATE CONVTUNE_RESULTS="${PROJECT_SOURCE_DIR}/results")
target_link_libraries(cache-benchmark PRIVATE convtune_cache convtune_formats benchmark::benchmark_main)
convtune_warnings(cache-benchmark)
