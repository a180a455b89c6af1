convtune_test(core SOURCES config_test.cpp element_test.cpp files_test.cpp json_test.cpp measurement_test.cpp
                           problem_test.cpp problem_text_test.cpp text_test.cpp)
