# It needs no MindSpore to build. The Python module looks for the library beside itself.
add_library(convtune_mindspore SHARED operators.cpp)
set_target_properties(convtune_mindspore PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mindspore
                                                    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(convtune_mindspore PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(convtune_mindspore PUBLIC convtune::convtune PRIVATE nvidia::cudart)
convtune_warnings(convtune_mindspore)
configure_file(convtune_mindspore.py ${PROJECT_BINARY_DIR}/lib/mindspore/convtune_mindspore.py COPYONLY)
