"""Files from Keras 2.0 onwards, read into Keras 3 with the numbers that they gave when they were written."""
