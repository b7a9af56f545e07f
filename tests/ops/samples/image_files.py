import io
import struct
import zlib

import numpy as np
from PIL import Image

from tests.ops.samples import Case, samples


def pixels(draw, channels, dtype=np.uint8, least=1):
    return draw.ints((draw.int(least, 37), draw.int(least, 37), channels), dtype, 0, np.iinfo(dtype).max)


def picture(draw, mode, least=1):
    return Image.fromarray(pixels(draw, 4, least=least)).convert(mode)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def jpeg(draw, subsampling=2, mode="RGB", least=1, **options):
    options |= {"quality": draw.int(30, 95), "progressive": draw.bool()}
    return saved(picture(draw, mode, least), "JPEG", subsampling=subsampling, **options)


def png(samples, depth, colour_type, **chunks):
    """Pillow cannot write every kind of PNG."""
    bits = np.unpackbits(samples.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., -depth:]
    rows = np.pad(np.packbits(bits.reshape(len(samples), -1), axis=1), ((0, 0), (1, 0)))
    header = struct.pack(">IIBB3x", *samples.shape[1::-1], depth, colour_type)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows.tobytes()), "IEND": b""}
    named = [name.encode() + body for name, body in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in named)


def gif(draw, count):
    frames = [pixels(draw, 1, least=9)[..., 0] % 8]
    for _ in range(count - 1):
        frames.append(frames[-1].copy())
        frames[-1][2:5, draw.int(0, 4) : 7] = draw.int(0, 7)
    images = [Image.fromarray(frame) for frame in frames]
    palette = draw.ints((24,), np.uint8, 0, 255).tobytes()
    for image in images:
        image.putpalette(palette)
    options = draw.pick({}, {"transparency": 3}) | {"disposal": draw.int(0, 3)}
    return saved(images[0], "GIF", save_all=True, append_images=images[1:], **options)


@samples("DecodeJpeg")
def _(draw):
    for subsampling in (0, 1, 2):
        data = jpeg(draw, subsampling)
        yield Case(data)
        yield Case(data, ratio=draw.pick(2, 4, 8), channels=draw.pick(0, 1, 3))
        yield Case(data, dct_method="INTEGER_ACCURATE", ratio=draw.pick(1, 2))
        yield Case(data, fancy_upscaling=False, channels=draw.pick(1, 3))
    for data in (jpeg(draw, 0, "L"), jpeg(draw, 0, "CMYK"), jpeg(draw, 0, keep_rgb=True)):
        yield Case(data, channels=draw.pick(0, 1, 3))
    whole = saved(picture(draw, "RGB", least=30), "JPEG")
    yield Case(whole[:-100])
    yield Case(whole[:20] + bytes(3) + whole[20:])  # libjpeg warns of the stray bytes.
    yield Case(whole, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
    for data in (
        saved(picture(draw, "RGBA"), "PNG"),
        gif(draw, 2),
        saved(picture(draw, "RGB"), "BMP"),
        b"",
        whole[:40],
    ):
        yield Case(data)
    yield Case(whole, channels=4)
    yield Case(whole, ratio=3)


@samples("DecodeAndCropJpeg")
def _(draw):
    for subsampling in (0, 1, 2, 2):
        data = jpeg(draw, subsampling, least=30)
        yield Case(data, (draw.int(0, 19), draw.pick(16, draw.int(0, 19)), draw.int(1, 10), draw.int(1, 10)))
    yield Case(data, (draw.int(0, 8), draw.int(0, 8), draw.int(1, 6), draw.int(1, 6)), ratio=2)
    yield Case(data, (0, 0, 99, 1))


@samples("ExtractJpegShape")
def _(draw):
    yield Case(jpeg(draw, 0, draw.pick("L", "RGB", "CMYK")), output_type=draw.pick("int32", "int64"))
    yield Case(b"not an image")


@samples("DecodePng")
def _(draw):
    kinds = [(d, 0, 1) for d in (1, 2, 4)] + [(d, *k) for d in (8, 16) for k in ((0, 1), (4, 2), (2, 3), (6, 4))]
    for depth, colour_type, channels in [*kinds, (4, 3, 1), (8, 3, 1)]:
        values = pixels(draw, channels, np.uint16) >> (16 - depth)
        chunks = {"PLTE": draw.ints((3 << depth,), np.uint8, 0, 255).tobytes()} if colour_type == 3 else {}
        if colour_type < 4 and draw.bool():
            chunks["tRNS"] = b"\x00\x80\xff" if colour_type == 3 else values[0, 0].astype(">u2").tobytes()
        for wanted in (0, draw.pick(1, 3, 4)):
            yield Case(png(values, depth, colour_type, **chunks), channels=wanted, dtype=draw.pick("uint8", "uint16"))
    for chunk in ({"gAMA": (45455).to_bytes(4)}, {"sRGB": b"\0"}):
        yield Case(png(pixels(draw, 3), 8, 2, **chunk), channels=1)
    data = png(pixels(draw, 3, least=9), 8, 2)
    yield Case(data[: len(data) // 2])
    yield Case(data, channels=2)


@samples("DecodeBmp")
def _(draw):
    for mode in ("L", "P", "RGB", "RGBA", "1"):
        yield Case(saved(picture(draw, mode), "BMP"), channels=draw.pick(0, 3, 4))
    yield Case(saved(picture(draw, "RGB"), "BMP")[:-1])
    yield Case(jpeg(draw))


@samples("DecodeGif")
def _(draw):
    for data in (gif(draw, 1), gif(draw, 3), gif(draw, 4), jpeg(draw), b"GIF89a"):
        yield Case(data)


@samples("DecodeWebP")
def _(draw):
    yield Case(saved(picture(draw, "RGB"), "WEBP"))
    yield Case(saved(picture(draw, "RGBA"), "WEBP", lossless=draw.bool()), channels=draw.pick(0, 3, 4))


@samples("DecodeImage")
def _(draw):
    for data in (jpeg(draw), gif(draw, 2), *(saved(picture(draw, "RGB"), kind) for kind in ("PNG", "WEBP"))):
        yield Case(data, dtype=draw.pick("uint8", "uint16", "float32"), expand_animations=draw.bool())
    yield Case(saved(picture(draw, "RGB"), "BMP"), dtype=draw.pick("uint8", "float32"))
    yield Case(saved(picture(draw, "RGB"), "TIFF"))


@samples("EncodeJpeg")
def _(draw):
    yield Case(pixels(draw, 3))
    yield Case(
        pixels(draw, draw.pick(1, 3)),
        quality=draw.int(0, 100),
        progressive=draw.bool(),
        optimize_size=draw.bool(),
        chroma_downsampling=draw.bool(),
        density_unit="cm",
        x_density=72,
        xmp_metadata=draw.pick("", "<x/>"),
    )
    yield Case(pixels(draw, 3), format="grayscale")
    yield Case(pixels(draw, 4))


@samples("EncodeJpegVariableQuality")
def _(draw):
    yield Case(pixels(draw, draw.pick(1, 3)), draw.int(0, 100))
    yield Case(pixels(draw, 3), 101)


def decoded_by_tensorflow(outputs):
    """Many files hold the same pixels."""
    import tensorflow as tf

    return [np.array(outputs[0].shape), *(tf.io.decode_png(data, dtype=tf.uint16).numpy() for data in outputs[0].flat)]


@samples("EncodePng")
def _(draw):
    same_bytes = decoded_by_tensorflow if "ng" in zlib.ZLIB_RUNTIME_VERSION else None  # zlib-ng packs in its own way.
    for dtype in (np.uint8, np.uint16):
        image = pixels(draw, draw.int(1, 4), dtype)
        batch = draw.pick(image, np.stack([image, ~image]))
        yield Case(batch, compression=0, canonical=decoded_by_tensorflow)  # Buffer sizes decide where blocks end.
        yield Case(batch, compression=draw.pick(-1, 1, 6, 9), canonical=same_bytes)
    slopes = draw.ints((draw.pick(1, 2, 150), draw.pick(1, 2, 150), 3), low=0, high=3).cumsum(0).cumsum(1) // 7
    yield Case(slopes.astype(np.uint8), canonical=same_bytes)
    yield Case(pixels(draw, 5))
    yield Case(pixels(draw, 3)[:0])
    yield Case(pixels(draw, 3)[None][:0])
