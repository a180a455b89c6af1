convtune_test(bench USES providers)

add_executable(reference-dump reference_dump.cpp)
target_include_directories(reference-dump PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(reference-dump PRIVATE convtune_bench)
convtune_warnings(reference-dump)
