"""`tl.image`: resizing, colours, boxes, augmentation and image files."""

from tensorlet.api.image import *  # noqa: F403
from tensorlet.api.image import __all__ as __all__
