"""Cython bindings of the C library. They check memory safety; the layer above checks meaning."""
