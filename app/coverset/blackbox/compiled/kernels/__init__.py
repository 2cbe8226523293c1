"""The numba code that runs programs. It reads raw memory, and trusts what `steps` wrote."""
