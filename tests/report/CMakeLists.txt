convtune_test(report)
