convtune_test(kernels)
