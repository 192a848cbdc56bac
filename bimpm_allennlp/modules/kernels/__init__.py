"""
Numba kernels for float32 on a CPU. Each stands behind one function in `modules` that also has a
plain torch path, for GPUs, other types and export, and the tests hold both to one reference.
"""
