convtune_folder(USES core)
