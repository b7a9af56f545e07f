"""What programs that were written for Keras 2 expect of Keras. It is added to the real Keras 3, under compat alone."""
