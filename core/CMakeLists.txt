convtune_folder(PUBLIC fmt::fmt nlohmann_json::nlohmann_json nvidia::cudart Threads::Threads)
target_compile_definitions(convtune_core PRIVATE CONVTUNE_VERSION="${PROJECT_VERSION}")
