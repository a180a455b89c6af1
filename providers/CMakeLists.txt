convtune_folder(USES kernels PUBLIC nvidia::cudnn)
