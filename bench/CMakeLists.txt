convtune_folder(USES kernels)
convtune_embed(convtune_bench bench_sources eight_bits.hpp reference.hpp step_references.hpp task.hpp task.cuh timer.cuh)
