"""The eager part of the C API."""
