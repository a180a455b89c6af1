convtune_test(providers USES bench)

# A program of its own, since it replaces NVRTC and the CUDA runtime. The kernels that it loads call back into it.
file(GLOB emulator_sources CONFIGURE_DEPENDS emulator/*.cpp)
add_executable(test-emulated ${emulator_sources})
set_target_properties(test-emulated PROPERTIES ENABLE_EXPORTS ON)
target_include_directories(test-emulated PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test-emulated PRIVATE CONVTUNE_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                 CONVTUNE_EMULATOR_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/emulator")
target_compile_options(test-emulated PRIVATE -O2)
target_link_libraries(test-emulated PRIVATE convtune_providers convtune_bench nvidia::nvrtc GTest::gmock_main)
convtune_warnings(test-emulated)
add_test(NAME emulated COMMAND test-emulated)
