convtune_test(formats SOURCES csv_test.cpp inputs_test.cpp problem_csv_test.cpp results_csv_test.cpp sweep_test.cpp)
