convtune_folder(
  SOURCES cache_command.cpp capture_command.cpp device_options.cpp doctor_command.cpp entry.cpp input_options.cpp
          measure_commands.cpp report_command.cpp run.cpp shapes_command.cpp
  USES providers cache tuner formats report
  PUBLIC CLI11::CLI11)

add_executable(convtune main.cpp)
add_executable(convtune-gbench gbench_main.cpp)
target_link_libraries(convtune-gbench PRIVATE benchmark::benchmark)
if(benchmark_VERSION VERSION_GREATER_EQUAL 1.8)
  target_compile_definitions(convtune-gbench PRIVATE CONVTUNE_MIN_TIME_HAS_UNIT)
endif()
foreach(program convtune convtune-gbench)
  target_link_libraries(${program} PRIVATE convtune_cli)
  convtune_warnings(${program})
endforeach()
# Parsing arguments takes no time, and optimising CLI11 takes minutes.
foreach(target convtune_cli convtune convtune-gbench)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
