"""Variables. A TF1 reference and a resource handle are the same thing at run time: a boxed `Var`."""
