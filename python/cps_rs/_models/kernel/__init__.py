"""The choice of a kernel, its scales and its warps."""
