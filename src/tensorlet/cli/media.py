"""The options that say how a model wants its images and sound."""

import math
import re

import click

from tensorlet.scoring.media import PIXEL_MODES


def _pixels(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[float, float] | str | None:
    if text is None or text in PIXEL_MODES:
        return text
    try:
        black, white = map(float, text.split(".."))
    except ValueError:
        black = white = 0
    if black == white or not math.isfinite(white - black):
        raise click.BadParameter(f"expected black..white, as in 0..1, -1..1 or 0..255, or torch or caffe, not {text!r}")
    return black, white


def _image_size(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,5})(?:[x,]([1-9]\d{0,5}))?", text)):
        raise click.BadParameter(f"expected a height and a width, such as 224x224, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


OPTIONS = [
    click.option(
        "--pixels", metavar="RANGE", callback=_pixels, help="For images: 0..1, -1..1, 0..255, torch or caffe."
    ),
    click.option("--image-size", metavar="HxW", callback=_image_size, help="For images, if the input does not tell."),
    click.option("--channels", type=click.Choice([1, 3, 4]), default=3, help="Likewise: grey, RGB or RGBA."),
    click.option("--sample-rate", type=click.IntRange(1, 1 << 20), metavar="HZ", help="For sound: the model's rate."),
]
