"""Images of [height, width, channels], and batches of them."""

from tensorlet.api.image.augmentation import *
from tensorlet.api.image.boxes import *
from tensorlet.api.image.colour import *
from tensorlet.api.image.files import *
from tensorlet.api.image.geometry import *
from tensorlet.api.image.measures import *
from tensorlet.api.image.resizing import *
from tensorlet.core import exports

__all__ = exports.gathered(globals())
