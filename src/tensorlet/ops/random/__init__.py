"""Random numbers. Seeded and stateless ops give the very numbers that TensorFlow gives on a CPU."""
