convtune_folder(USES core PRIVATE ZLIB::ZLIB)

# Only the headers: the target would link toml++'s shared library.
target_include_directories(convtune_formats SYSTEM
                           PRIVATE $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

set(suites resnet50_n32 lenet core resnet50_training unet3d hifigan deepbench_training deepbench_inference_server
           odd_shapes hard_cases training generative cliffs)
list(TRANSFORM suites REPLACE ".+" "${PROJECT_SOURCE_DIR}/configs/suites/\\0.csv")
convtune_embed(convtune_formats suite_files ${suites})
