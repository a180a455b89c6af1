convtune_folder(USES cache bench)
