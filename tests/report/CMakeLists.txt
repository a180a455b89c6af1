convtune_test(report SOURCES roofline_test.cpp text_test.cpp)
