convtune_test(cache SOURCES cache_test.cpp entry_test.cpp format_test.cpp)
