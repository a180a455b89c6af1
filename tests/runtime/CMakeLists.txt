convtune_test(runtime USES bench library mindspore)
target_link_libraries(test-emulated PRIVATE convtune_runtime)

add_executable(library-benchmark EXCLUDE_FROM_ALL library_benchmark.cpp)
target_include_directories(library-benchmark PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(library-benchmark PRIVATE convtune_library convtune_bench convtune_providers convtune_formats)
convtune_warnings(library-benchmark)

# Other projects build these. This target lets clang-tidy see them.
file(GLOB outside CONFIGURE_DEPENDS consumer/*.cpp ${PROJECT_SOURCE_DIR}/examples/*/*.cpp)
add_library(outside-programs OBJECT EXCLUDE_FROM_ALL ${outside})
set_target_properties(outside-programs PROPERTIES UNITY_BUILD OFF)
target_link_libraries(outside-programs PRIVATE convtune_library nvidia::cublas nvidia::cudnn)
convtune_warnings(outside-programs)
