convtune_folder(USES kernels)
convtune_embed(convtune_bench bench_sources reference.hpp task.hpp task.cuh)
