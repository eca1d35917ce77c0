"""The parts of the scripts that run on the GPU, in processes of their own."""
