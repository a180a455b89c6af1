include(GNUInstallDirs)

# What scripts/setup downloaded goes with the programs, so that they outlive the checkout. Libraries from anywhere
# else are used where they are.
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/convtune)
file(RELATIVE_PATH private_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/convtune)
file(REAL_PATH ${PROJECT_SOURCE_DIR} real_source)
set(downloads ${real_source}/.deps)
set(runpath "")
foreach(folder IN LISTS CONVTUNE_NVIDIA_LIBRARY_FOLDERS)
  file(REAL_PATH ${folder} real_folder)
  cmake_path(IS_PREFIX downloads ${real_folder} downloaded)
  if(NOT downloaded)
    list(APPEND runpath ${folder})
    continue()
  endif()
  list(APPEND runpath $ORIGIN/${private_from_programs})
  file(GLOB names RELATIVE ${folder} ${folder}/lib*.so.*)
  # Sonames only: the longer names are the same files again.
  list(FILTER names INCLUDE REGEX
       "^lib((cudart|nvrtc|cublas|cublasLt|cudnn[a-z_]*)\\.so|nvrtc-builtins\\.so\\.[0-9]+)\\.[0-9]+$")
  foreach(name IN LISTS names)
    file(REAL_PATH ${folder}/${name} library)
    install(FILES ${library} DESTINATION ${private_libraries} RENAME ${name})
  endforeach()
endforeach()
list(REMOVE_DUPLICATES runpath)

set_target_properties(convtune convtune-gbench PROPERTIES INSTALL_RPATH "${runpath}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS convtune convtune-gbench)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/convtune)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
