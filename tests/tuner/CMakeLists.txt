convtune_test(tuner USES providers)
