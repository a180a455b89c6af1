convtune_folder(
  SOURCES config.cpp cuda.cpp device.cpp element.cpp files.cpp json.cpp measurement.cpp problem.cpp problem_text.cpp
          text.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json nvidia::cudart Threads::Threads)
target_compile_definitions(convtune_core PRIVATE CONVTUNE_VERSION="${PROJECT_VERSION}")
