// Preloaded after kanga, this makes the MPI take the mock GPU's memory, as a GPU-aware MPI would.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

#include "gpu_memory.h"

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

int MPI_Allreduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return PMPI_Allreduce(on_cpu(send), on_cpu(receive), count, type, op, comm);
}

int MPI_Reduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
  return PMPI_Reduce(on_cpu(send), on_cpu(receive), count, type, op, root, comm);
}

int MPI_Reduce_scatter_block(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return PMPI_Reduce_scatter_block(on_cpu(send), on_cpu(receive), count, type, op, comm);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return PMPI_Bcast(on_cpu(buffer), count, type, root, comm);
}

int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *receive, int count,
                  MPI_Datatype type, MPI_Comm comm) {
  return PMPI_Allgather(on_cpu(send), send_count, send_type, on_cpu(receive), count, type, comm);
}

int MPI_Alltoall(const void *send, int send_count, MPI_Datatype send_type, void *receive, int count,
                 MPI_Datatype type, MPI_Comm comm) {
  return PMPI_Alltoall(on_cpu(send), send_count, send_type, on_cpu(receive), count, type, comm);
}

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *receive, int count, MPI_Datatype type,
               int root, MPI_Comm comm) {
  return PMPI_Gather(on_cpu(send), send_count, send_type, on_cpu(receive), count, type, root, comm);
}

int MPI_Scatter(const void *send, int send_count, MPI_Datatype send_type, void *receive, int count, MPI_Datatype type,
                int root, MPI_Comm comm) {
  return PMPI_Scatter(on_cpu(send), send_count, send_type, on_cpu(receive), count, type, root, comm);
}

int MPI_Allgatherv(const void *send, int send_count, MPI_Datatype send_type, void *receive, const int *counts,
                   const int *places, MPI_Datatype type, MPI_Comm comm) {
  return PMPI_Allgatherv(on_cpu(send), send_count, send_type, on_cpu(receive), counts, places, type, comm);
}

int MPI_Alltoallv(const void *send, const int *send_counts, const int *send_places, MPI_Datatype send_type,
                  void *receive, const int *counts, const int *places, MPI_Datatype type, MPI_Comm comm) {
  return PMPI_Alltoallv(on_cpu(send), send_counts, send_places, send_type, on_cpu(receive), counts, places, type, comm);
}

int PMPI_Pack(const void *from, int count, MPI_Datatype type, void *to, int size, int *position, MPI_Comm comm) {
  return NEXT(PMPI_Pack)(on_cpu(from), count, type, to, size, position, comm);
}

int PMPI_Unpack(const void *from, int size, int *position, void *to, int count, MPI_Datatype type, MPI_Comm comm) {
  return NEXT(PMPI_Unpack)(from, size, position, on_cpu(to), count, type, comm);
}
