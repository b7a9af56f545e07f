"""The table of the C functions, and the C that is generated from it."""
