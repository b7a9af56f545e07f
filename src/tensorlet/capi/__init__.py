"""libtensorflow.so.2: TensorFlow's C API over this runtime. docs/c-library.md is the manual.

`abi/signatures.txt` lists every function. Those that are not plain C (`csrc/`) get a generated entry, which converts
the arguments and calls the function of the same name in one of these modules. The address of a Python object serves as
the C handle. The modules only translate, and each is imported when C first calls into it.
"""
