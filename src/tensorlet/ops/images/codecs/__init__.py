"""Image files. Pillow and simplejpeg do the decompressing, and are imported when first needed."""
