# tsrun-mpi is a program of its own, so that tsrun loads no MPI library.
