convtune_test(providers USES bench)
