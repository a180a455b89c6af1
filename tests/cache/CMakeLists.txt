convtune_test(cache)
