"""`tf.compat.v1`: what TensorFlow 1 has that TensorFlow 2 lacks or spells otherwise."""
