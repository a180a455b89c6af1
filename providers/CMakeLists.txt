convtune_folder(
  SOURCES cpu.cpp providers.cpp cudnn/descriptor.cpp cudnn/engine_config.cpp cudnn/graph.cpp cudnn/knob_climb.cpp
          cudnn/legacy.cpp cudnn/library.cpp cudnn/operation.cpp
  USES kernels
  PUBLIC nvidia::cudnn)
