convtune_test(tuner USES providers)

add_library(fake-nvml MODULE fake_nvml.cpp)
convtune_warnings(fake-nvml)
add_dependencies(test-tuner fake-nvml)
set_target_properties(fake-nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:test-tuner>)
