"""The ops of TensorFlow Text. Only those of SentencePiece need a library."""
