# The targets that test the CUDA back end.
