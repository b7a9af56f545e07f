"""File formats: model files, checkpoints and tf.Example records."""
