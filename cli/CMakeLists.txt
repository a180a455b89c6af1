convtune_folder(EXCEPT main.cpp gbench_main.cpp USES runtime tuner formats report PUBLIC CLI11::CLI11)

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
# Parsing arguments takes no time, and optimising CLI11 takes minutes. -Og compiles as quickly as -O0, whose copies of
# std::string's inline functions the linker would give to the whole program, halving its speed at reading files.
foreach(target convtune_cli convtune convtune-gbench)
  target_compile_options(${target} PRIVATE -Og)
endforeach()
