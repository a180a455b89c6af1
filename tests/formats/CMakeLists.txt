convtune_test(formats)
