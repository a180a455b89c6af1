convtune_test(kernels SOURCES compiler_test.cpp)
