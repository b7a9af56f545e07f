"""The ops of neural networks, with their backward ops."""
