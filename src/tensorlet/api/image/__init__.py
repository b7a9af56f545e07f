"""Images of [height, width, channels], and batches of them."""

from tensorlet.api.image.augmentation import *  # noqa: F403
from tensorlet.api.image.boxes import *  # noqa: F403
from tensorlet.api.image.colour import *  # noqa: F403
from tensorlet.api.image.files import *  # noqa: F403
from tensorlet.api.image.geometry import *  # noqa: F403
from tensorlet.api.image.measures import *  # noqa: F403
from tensorlet.api.image.resizing import *  # noqa: F403
from tensorlet.core import exports

__all__ = exports.gathered(globals())
