"""Image files. Pillow does the decompressing, and is imported when first needed."""
