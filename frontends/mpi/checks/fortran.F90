! Calls every collective that kanga serves through one of Fortran's three bindings, with Fortran's types.
! fortran_peer.c makes the same calls, so that one job can have ranks of both languages.
program fortran
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
#if defined(USE_MPI_F08)
  type(MPI_Comm) :: comm
#else
  integer :: comm
#endif
  integer :: status, rank, ranks, i, whole, mine(1), bits
  integer, allocatable :: blocks(:), gathered(:), ones(:), places(:)
  integer(8) :: large
  real :: single
  double precision :: doubles(2)
  complex :: rotated
  character(5) :: word

  call MPI_Init(status)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, status)
  call MPI_Comm_rank(comm, rank, status)
  call MPI_Comm_size(comm, ranks, status)

  call MPI_Allreduce(1, whole, 1, MPI_INTEGER, MPI_SUM, comm, status)
  call expect(whole == ranks)
  large = 2_8**40 - rank
  call MPI_Allreduce(MPI_IN_PLACE, large, 1, MPI_INTEGER8, MPI_MIN, comm, status)
  call expect(large == 2_8**40 - ranks + 1)
  doubles = [0.5d0, -1d0 * rank]
  call MPI_Allreduce(MPI_IN_PLACE, doubles, 2, MPI_DOUBLE_PRECISION, MPI_MAX, comm, status)
  call expect(all(doubles == [0.5d0, 0d0]))
  rotated = (1, -2)
  call MPI_Allreduce(MPI_IN_PLACE, rotated, 1, MPI_COMPLEX, MPI_SUM, comm, status)
  call expect(rotated == (1, -2) * ranks)
  call MPI_Reduce(1.5, single, 1, MPI_REAL, MPI_SUM, 0, comm, status)
  call expect(rank > 0 .or. single == 1.5 * ranks)

  word = merge('kanga', '     ', rank == 0)
  call MPI_Bcast(word, 5, MPI_CHARACTER, 0, MPI_COMM_WORLD, status)
  call expect(word == 'kanga')

  blocks = [(10 * i + rank, i = 0, ranks - 1)]
  gathered = blocks
  call MPI_Reduce_scatter_block(blocks, mine, 1, MPI_INTEGER, MPI_MAX, comm, status)
  call expect(mine(1) == 10 * rank + ranks - 1)
  call MPI_Allgather(rank, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, comm, status)
  call expect(all(gathered == [(i, i = 0, ranks - 1)]))
  call MPI_Alltoall(blocks, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, comm, status)
  call expect(all(gathered == [(10 * rank + i, i = 0, ranks - 1)]))

  ones = [(1, i = 1, ranks)]
  places = [(i, i = 0, ranks - 1)]
  call MPI_Barrier(comm, status)
  call MPI_Gather(2 * rank, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, 0, comm, status)
  call expect(rank > 0 .or. all(gathered == 2 * places))
  call MPI_Scatter(blocks, 1, MPI_INTEGER, mine, 1, MPI_INTEGER, 0, comm, status)
  call expect(mine(1) == 10 * rank)
  call MPI_Allgatherv(rank, 1, MPI_INTEGER, gathered, ones, places, MPI_INTEGER, comm, status)
  call expect(all(gathered == places))
  call MPI_Alltoallv(blocks, ones, places, MPI_INTEGER, gathered, ones, places, MPI_INTEGER, comm, status)
  call expect(all(gathered == 10 * rank + places))

  ! This one is left to MPI.
  call MPI_Allreduce(2**rank, bits, 1, MPI_INTEGER, MPI_BOR, comm, status)
  call expect(bits == 2**ranks - 1)
  call MPI_Comm_free(comm, status)
  call MPI_Finalize(status)

contains

  subroutine expect(condition)
    logical, intent(in) :: condition
    if (status /= MPI_SUCCESS .or. .not. condition) error stop 'a result is wrong'
  end subroutine

end program
