convtune_folder(
  SOURCES arena.cpp cpu_backend.cpp gpu_backend.cpp local_testbed.cpp numerics.cpp statistics.cpp verifier.cpp
  USES kernels)
convtune_embed(convtune_bench bench_sources task.hpp task.cuh)
