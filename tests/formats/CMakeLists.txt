convtune_test(formats SOURCES benchdnn_test.cpp csv_test.cpp cudnn_log_test.cpp inputs_test.cpp miopen_test.cpp
                              problem_csv_test.cpp results_csv_test.cpp sweep_test.cpp)
