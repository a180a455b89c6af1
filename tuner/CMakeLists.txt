convtune_folder(
  SOURCES channel.cpp decisions.cpp finals.cpp search.cpp trial.cpp worker.cpp worker_process.cpp worker_testbed.cpp
  USES bench)
