convtune_test(providers SOURCES cpu_test.cpp cudnn_test.cpp families_gpu_test.cpp families_test.cpp USES bench)
