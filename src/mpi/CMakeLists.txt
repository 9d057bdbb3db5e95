# tsrun-mpi is a program of its own, so that tsrun loads no MPI library.
option(TSRUN_MPI "Build tsrun-mpi if MPI is found" ON)
add_custom_target(mpi)  # It builds tsrun-mpi, or else nothing.
if(NOT TSRUN_MPI)
  return()
endif()

# MPI loads its parts at run time, so it is never linked statically.
list(REMOVE_ITEM CMAKE_FIND_LIBRARY_SUFFIXES .a)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI is not installed, so tsrun-mpi will not be built")
  return()
endif()

add_executable(tsrun-mpi main.cpp mpi_ranks.cpp seat.cpp)
target_link_libraries(tsrun-mpi PRIVATE tsrun_program MPI::MPI_CXX)
add_dependencies(mpi tsrun-mpi)
install(TARGETS tsrun-mpi COMPONENT mpi)
