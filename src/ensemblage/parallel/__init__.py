"""Independent tasks on threads and MPI ranks. It knows nothing of what they compute."""
