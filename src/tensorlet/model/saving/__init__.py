"""Writing models and checkpoints that TensorFlow reads."""
