convtune_folder(USES kernels)
convtune_embed(convtune_bench bench_sources reference.hpp step_references.hpp task.hpp task.cuh)
