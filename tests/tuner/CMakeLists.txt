convtune_test(tuner SOURCES decisions_test.cpp search_test.cpp worker_test.cpp USES providers)
