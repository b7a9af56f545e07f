"""The kernels of graphs that were rewritten to eight bits. They give TensorFlow's very integers."""
