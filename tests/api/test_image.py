"""`tl.image` and `tl.audio`, against TensorFlow."""

import numpy as np
import tensorflow

from tests.support.expressions import check, lines

rng = np.random.default_rng(0)
corners = rng.random((2, 30, 2), np.float32)
pixels = rng.integers(0, 256, (16, 24, 3), np.uint8)
INPUTS = {
    "x": rng.random((5, 8, 3), np.float32),
    "xs": rng.random((4, 7, 6, 3), np.float32),
    "gray": rng.random((2, 3, 4, 1), np.float32),
    "a": rng.random((2, 19, 22, 2), np.float32),
    "b": rng.random((2, 19, 22, 2), np.float32),
    "u8": pixels,
    "i16": rng.integers(-3000, 30000, (2, 3, 3), np.int16),
    "three": np.int32(3),
    "half": np.float32(0.5),
    "two_sizes": np.int32([4, 9]),
    "key": np.int32([3, 4]),
    "boxes": np.concatenate([corners, corners + 0.4], -1),
    "scores": rng.random((2, 30), np.float32),
    "jpeg": np.array(tensorflow.io.encode_jpeg(pixels).numpy(), object),
    "png": np.array(tensorflow.io.encode_png(pixels).numpy(), object),
    "sound": rng.uniform(-1, 1, (9, 2)).astype(np.float32),
}


@lines("""
    [tf.image.flip_left_right(x), tf.image.flip_up_down(xs), tf.image.transpose(x), tf.image.transpose(xs)]
    [tf.image.rot90(x, k) for k in (-1, 0, 1, 2)], tf.image.rot90(xs, three)
    tf.image.central_crop(x, 0.5), tf.image.central_crop(xs, half), tf.image.central_crop(x, 1.0)
    tf.image.crop_to_bounding_box(x, 1, 2, 3, 4), tf.image.crop_to_bounding_box(xs, three, 0, three, 2)
    tf.image.pad_to_bounding_box(x, 1, 2, 7, 10), tf.image.pad_to_bounding_box(xs, three, 0, 10, three * 3)
    tf.image.resize_with_crop_or_pad(x, 8, 3), tf.image.resize_with_crop_or_pad(xs, three, 9)
    flat: tf.image.extract_patches(xs, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], 'SAME')
    flat: tf.image.extract_glimpse(xs, [3, 2], [[0.0, 1.0]] * 4, centered=False, normalized=False, noise='zero')
    tf.image.resize(xs, np.array([4.5, 9.0])), tf.zeros(np.array([2.5, 3.0]))
    [tf.image.resize(xs, [4, 9], m) for m in ('bilinear', 'nearest', 'bicubic', 'lanczos3', 'gaussian')]
    [tf.image.resize(x, two_sizes, m, antialias=True) for m in ('bilinear', 'bicubic', 'lanczos5', 'mitchellcubic')]
    tf.image.resize(u8, [5, 5], 'area'), tf.image.resize(u8, (9, 9), tf.image.ResizeMethod.NEAREST_NEIGHBOR, True)
    tf.image.resize_with_pad(x, 9, 7), tf.image.resize_with_pad(xs, three, 11, 'bicubic', antialias=True)
    tf.image.crop_and_resize(xs, boxes[0, :2], [3, 1], [2, 3], extrapolation_value=2.0)
    !tf.image.flip_up_down(x[0])
    !tf.image.central_crop(x, 0.0)
    !tf.image.crop_to_bounding_box(x, 3, 0, 3, 3)
    !tf.image.crop_to_bounding_box(x, three, 0, 3, 3)
    !tf.image.pad_to_bounding_box(x, 0, 0, 4, 8)
    !tf.image.resize(x, [2.0, 3.0])
    !tf.image.resize(x, [2, 3], 'cubic')
    !tf.image.resize(x[0], [2, 3])
""")
def test_geometry(line):
    check(line, INPUTS)


@lines("""
    [tf.image.convert_image_dtype(u8, t) for t in (tf.float32, tf.float16, tf.int8, tf.uint16, tf.int32, tf.uint8)]
    [tf.image.convert_image_dtype(i16, t, True) for t in (tf.float64, tf.uint8, tf.uint16, tf.int64)]
    flat: tf.image.convert_image_dtype(x * 3, tf.int32, saturate=True)
    flat: [tf.image.convert_image_dtype(x * 2 - 0.5, t, True) for t in (tf.uint8, tf.int16, tf.float64)]
    [f(x, 0.3) for f in (tf.image.adjust_brightness, tf.image.adjust_gamma)], tf.image.adjust_gamma(u8, 2, 1.5)
    flat: [f(xs, half) for f in (tf.image.adjust_contrast, tf.image.adjust_hue, tf.image.adjust_saturation)]
    tf.image.adjust_brightness(u8, -0.3), tf.image.adjust_contrast(u8, 2.0), tf.image.adjust_saturation(u8, 0.3)
    known: tf.image.adjust_jpeg_quality(u8, 40), tf.image.adjust_jpeg_quality(u8, three, 'INTEGER_ACCURATE')
    tf.image.per_image_standardization(xs), tf.image.per_image_standardization(u8 * 0)
    tf.image.rgb_to_grayscale(xs), tf.image.rgb_to_grayscale(u8), tf.image.grayscale_to_rgb(gray)
    [f(x) for f in (tf.image.rgb_to_yiq, tf.image.yiq_to_rgb, tf.image.rgb_to_yuv, tf.image.yuv_to_rgb)]
    flat: tf.image.rgb_to_hsv(xs), tf.image.hsv_to_rgb(x)
    !tf.image.convert_image_dtype(x, tf.bool)
    !tf.image.adjust_gamma(x, -1)
    !tf.image.adjust_hue(x, 1.5)
    !tf.image.grayscale_to_rgb(x)
""")
def test_colour(line):
    check(line, INPUTS)


@lines("""
    [f(v) for f in (tf.image.random_flip_left_right, tf.image.random_flip_up_down) for v in (x, x, xs)]
    tf.image.stateless_random_flip_left_right(x, key), tf.image.stateless_random_flip_up_down(xs, key)
    tf.image.random_crop(x, [2, 3, 3], seed=2), tf.image.stateless_random_crop(xs, (1, 2, 2, 1), key)
    flat: tf.image.random_brightness(x, 0.2), tf.image.random_hue(x, 0.2, 3)
    flat: tf.image.random_contrast(x, 0.2, 2), tf.image.random_saturation(x, 1, 2)
    flat: tf.image.stateless_random_brightness(x, 0.2, key), tf.image.stateless_random_hue(x, 0.2, (1, 2))
    flat: tf.image.stateless_random_contrast(x, 0.2, 2, key), tf.image.stateless_random_saturation(x, 1, 2, key)
    known: tf.image.random_jpeg_quality(u8, 20, 90), tf.image.stateless_random_jpeg_quality(u8, 20, 90, key)
    flat: tf.image.sample_distorted_bounding_box([40, 50, 3], boxes[:1, :2] / 2, seed=3, area_range=[0.2, 0.5])
    flat: tf.image.stateless_sample_distorted_bounding_box([40, 50, 3], boxes[:1, :2] / 2, key, 0.4, [0.5, 2.0])
    !tf.image.random_crop(x, [6, 3, 3])
    !tf.image.random_hue(x, 0.6)
    !tf.image.random_contrast(x, 2, 1)
""")
def test_augmentation(line):
    check(line, INPUTS)


@lines("""
    tf.image.total_variation(x), tf.image.total_variation(xs), tf.image.image_gradients(xs), tf.image.sobel_edges(xs)
    tf.image.psnr(a, b, 1.0), tf.image.psnr(u8, u8[::-1], 255)
    tf.image.ssim(a, a * b, 1.0), tf.image.ssim(a[0], a * b, 2.0, 4, 2.5, 0.02, 0.1, return_index_map=True)
    tf.image.ssim_multiscale(a, a + b / 4, 1.0, (0.2, 0.3, 0.5), filter_size=5)
    !tf.image.ssim(xs, xs, 1.0)
    !tf.image.ssim(a, xs, 1.0)
""")
def test_measures(line):
    check(line, INPUTS)


@lines("""
    tf.image.non_max_suppression(boxes[0], scores[0], 9, 0.2, 0.3)
    flat: tf.image.non_max_suppression_with_scores(boxes[0], scores[0], 9, soft_nms_sigma=0.5)
    tf.image.non_max_suppression_overlaps(scores[0, :, None] * scores[1], scores[0], 9, 0.3)
    flat: tf.image.combined_non_max_suppression(boxes[:, :, None], scores[..., None], 4, 6, 0.3, clip_boxes=False)
    eager: tf.image.non_max_suppression_padded(boxes[0], scores[0], 20, 0.2, tile_size=8)
    tf.image.non_max_suppression_padded(boxes - 0.6, scores, 14, 0.3, 0.4, True, tile_size=16)
    eager: tf.image.non_max_suppression_padded(2 - boxes, scores, 5, 0.1, -np.inf, True, sorted_input=True)
    flat: tf.image.draw_bounding_boxes(xs[:2], boxes[:, :2], [[1.0, 0.0, 0.5]])
""")
def test_boxes(line):
    check(line, INPUTS)


@lines("""
    tf.image.decode_jpeg(jpeg, 1, ratio=2), tf.image.decode_and_crop_jpeg(jpeg, [1, 2, 5, 6], fancy_upscaling=False)
    tf.image.decode_png(png, 4, tf.uint16), tf.image.decode_image(png, dtype=tf.float32)
    tf.image.decode_image(jpeg, 3, tf.int32, expand_animations=False)
    tf.image.extract_jpeg_shape(jpeg, tf.int64), tf.image.is_jpeg(jpeg), tf.image.is_jpeg(png)
    tf.image.decode_png(tf.image.encode_png(u8, 3))
    tf.image.decode_jpeg(tf.image.encode_jpeg(u8, quality=50, chroma_downsampling=False))
    !tf.image.decode_gif(b'GIF89a')
    !tf.image.decode_bmp(png)
    !tf.image.decode_webp(b'RIFF')
    flat: tf.audio.encode_wav(sound, 8000), tf.audio.decode_wav(tf.audio.encode_wav(sound, 8000), 1, 12)
""")
def test_files(line):
    check(line, INPUTS)
