convtune_folder(USES bench)
