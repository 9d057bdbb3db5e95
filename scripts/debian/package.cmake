# Describes the .deb files for CPack. tsrun-mpi has its own, so that tsrun does not depend on MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT "The tsrun authors")
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "command-line interpreter for tensor graphs")
set(CPACK_DEBIAN_TSRUN_DESCRIPTION [[
tsrun reads a model in JSON, YAML, ONNX or TensorFlow's GraphDef, fuses its ops
into kernels, and runs them on the CPU or on any OpenCL device. It also
differentiates, trains, streams batches and runs regression tests.]])
set(CPACK_DEBIAN_MPI_DESCRIPTION [[
tsrun-mpi takes the arguments of tsrun, and shares batches of rows, test cases
and training among the ranks of a job that mpirun or srun starts.]])
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_TSRUN_PACKAGE_NAME tsrun)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
  GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib/tsrun)
# These are opened when an image, a tokenizer or a sound first needs them.
set(CPACK_DEBIAN_TSRUN_PACKAGE_DEPENDS "libexif12, libonig5, libsndfile1, libsoxr0")
# dpkg-shlibdeps cannot see the OpenCL loader, which is opened at run time. The CPU needs neither.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1, pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_TSRUN_PACKAGE_SUGGESTS "graphviz, tsrun-mpi")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "tsrun (= ${PROJECT_VERSION}), openmpi-bin")

# What only the package has: `cmake --install` leaves this component out.
set(only_in_package COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/lintian-overrides RENAME tsrun
  DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides ${only_in_package})
# These libraries are compiled into the program, so their notices go with it.
foreach(package libcli11-dev libjpeg-dev libpng-dev libprotozero-dev libyaml-dev
                libeigen3-dev libre2-dev libutf8proc-dev libwebp-dev nlohmann-json3-dev zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} RENAME ${package} OPTIONAL
    DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party ${only_in_package})
endforeach()

set(CPACK_COMPONENTS_ALL Unspecified debian)
set(CPACK_COMPONENT_UNSPECIFIED_GROUP tsrun)
set(CPACK_COMPONENT_DEBIAN_GROUP tsrun)

if(TARGET tsrun-mpi)
  set(only_in_package COMPONENT debian_mpi EXCLUDE_FROM_ALL)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/lintian-overrides overrides)
  string(REPLACE "tsrun:" "tsrun-mpi:" overrides "${overrides}")
  file(WRITE ${PROJECT_BINARY_DIR}/debian/tsrun-mpi "${overrides}")
  install(FILES ${PROJECT_BINARY_DIR}/debian/tsrun-mpi
    DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides ${only_in_package})
  install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}-mpi ${only_in_package})
  list(APPEND CPACK_COMPONENTS_ALL mpi debian_mpi)
  set(CPACK_COMPONENT_MPI_GROUP mpi)
  set(CPACK_COMPONENT_DEBIAN_MPI_GROUP mpi)
endif()

include(CPack)
