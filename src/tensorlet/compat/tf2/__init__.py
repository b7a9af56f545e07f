"""What TensorFlow 2 has beside, or in place of, the names of `tensorlet`."""
