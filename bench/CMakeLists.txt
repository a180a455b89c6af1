convtune_folder(USES kernels)
convtune_embed(convtune_bench bench_sources task.hpp task.cuh)
