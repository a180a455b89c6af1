convtune_test(core)
