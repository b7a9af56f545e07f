"""Calls of every function of `keras.ops` and `keras.random`. The names are those of the functions and of the inputs."""


def each(names, *calls):
    return [f"{name}({arguments})" for name in names.split() for arguments in calls]


ELEMENTWISE = [
    *each("arctan arcsinh ceil cos cosh exp exp2 expm1 floor sin sinc sinh tan tanh i0 cbrt fabs", "x", "j", "x64"),
    *each("deg2rad rad2deg erf erfc", "x", "j", "x16"),
    *each("arccos arcsin arctanh erfinv log log10 log1p log2 sqrt rsqrt reciprocal lgamma", "p", "x16 * x16 / 16"),
    "arccosh(p + 1)",
    *each("abs absolute negative sign signbit square trunc round copy real imag conj conjugate isreal angle", "x", "j"),
    *each("abs real imag conj isreal view_as_real", "z"),
    *each("abs sign square signbit", "u8", "odd"),
    *each("isfinite isinf isnan isneginf isposinf nan_to_num", "odd", "j"),
    "nan_to_num(odd, 2, 3, 4)",
    *each("round", "x * 10, 1", "j * 7, -1", "j, 2"),
    *each("add subtract multiply divide true_divide divide_no_nan maximum minimum fmax fmin", "x, y", "x, v", "j, 2"),
    *each(
        "add subtract multiply divide maximum", "2, x16", "i8, u8", "x, x64", "i64, 0.5", "1, 2", "[1.0, 2, 3, 4], x"
    ),
    *each("add", "t, reshape(v, (1, 1, 4))", "x[:, :1], v[:1]", "words, words"),
    *each("maximum minimum fmax fmin logaddexp logaddexp2 hypot copysign heaviside", "odd, gaps"),
    *each("divide_no_nan", "x, i"),
    *each("floor_divide mod fmod", "x, y", "j, i + 1", "j, -3", "1.0, 0.1"),
    *each("power float_power", "p, y", "j, i", "x, 2"),
    *each("arctan2 copysign hypot logaddexp logaddexp2 nextafter heaviside", "x, y", "j, v"),
    *each("nextafter", "x16, -x16", "x16 * 0, x16", "x16, x16 * 2"),
    *each("equal not_equal less less_equal greater greater_equal", "i, j", "x, 0", "i, v"),
    *each("isclose allclose", "x, x + 1e-6", "odd, odd", "odd, odd, equal_nan=True", "i, j", "x, y, 0.5, 0.5"),
    *each("logical_and logical_or logical_xor", "b, c", "i, x"),
    *each("logical_not", "b", "i"),
    *each("bitwise_and bitwise_or bitwise_xor gcd lcm", "i, j", "i8, j[0]"),
    *each("bitwise_invert bitwise_not", "j", "u8"),
    *each("bitwise_left_shift bitwise_right_shift left_shift right_shift", "j, i", "u8, 2"),
    *each("clip", "x, -0.5, 0.5", "j, -2, 3", "x, -p, q", "b, 0, 1"),
    *each("where", "b, x, y", "b, x, 0", "i, 1.0, 2", "b"),
    *each("select", "[b, c], [x, y]", "[b, c], [i, j], 7"),
    *each("cast saturate_cast", "x * 300, 'float16'", "x * 50, 'int8'", "j, 'float32'"),
    *["saturate_cast(x * 300, 'uint8')", "cast(x, 'bool')", "cast(cast(x, 'bfloat16') * 2, 'float32')"],
    *["ldexp(x, j)", "gammainc(p + 1, q)", "polar(p, x)", "view_as_complex(stack([x, y], -1))"],
]

REDUCTIONS = [
    *each("sum prod mean max min amax amin var std ptp median logsumexp", "t", "t, 1", "t, (0, -1), True", "j, 0"),
    *each("sum prod mean max min cumsum", "b", "u8[:1]", "x16, 0"),
    *each("max min", "x, 1, initial=0.5", "odd, 1", "x[:0], 0, initial=1.0"),
    *each("all any count_nonzero", "b", "i, 1", "t, (0, 1)"),
    *each("argmax argmin nanargmax nanargmin", "t", "t, 1", "j, -1, True", "x, None, True"),
    *each("argmax argmin", "array([0.0, -0.0])", "array([-0.0, 0.0])"),
    *each("nanmax nanmin nanmean nanmedian nanprod nanstd nansum nanvar", "gaps", "gaps, 1, True", "j, 0"),
    *each("nanargmax nanargmin nancumsum nancumprod", "gaps, 1"),
    *each("cumsum cumprod", "x", "t, 1", "j, -1", "j, 0, 'float32'"),
    *each("average", "x", "x, 1, p", "x, 1, p[0]", "j, None, p"),
    *[f"quantile(t, 0.3, 1, {method!r})" for method in ("linear", "lower", "higher", "midpoint", "nearest")],
    *each("quantile nanquantile", "t, [0.1, 0.75], (0, 2), keepdims=True", "gaps, 0.5, 1", "j, 0.4, keepdims=True"),
    *each("percentile nanpercentile", "x, 30", "gaps, [10, 90], 0"),
    *each("diff", "x", "t, 2, 1", "b"),
    *each("trapezoid", "x", "x, p", "t, dx=0.5, axis=1"),
    *each("trace", "x", "t, 1, 1, 2", "i8, -1"),
    *each("cov corrcoef", "x", "w"),
    *each("correlate", "w, v", "w, v, 'same'", "v, w, 'full'"),
    *each("histogram", "w", "w, 4, (-1, 1)"),
    *each("segment_sum segment_max segment_min segment_prod", "x, array([1, 0, 1])", "x, labels, 5"),
    *each("segment_sum segment_max", "x, array([0, 0, 2]), sorted=True"),
]

SHAPES = [
    *each("shape size ndim dtype is_tensor ravel transpose flip fliplr flipud convert_to_tensor array", "t"),
    *["convert_to_numpy(x)", "convert_to_tensor([1.5, 2.5], 'int32')", "array([[1, 2]])", "array([s, 1.0])"],
    *["array(2**40, 'int64')", "array([True, False], 'float32')", "is_tensor([1])", "get_item(t, (1, -1))"],
    *each("reshape", "t, (-1, 10)", "x, 12", "t, (shape(t)[0], -1)"),
    *each("expand_dims", "x, 1", "x, (0, -1)"),
    *each("squeeze", "img[:, :1, :, :1], (1, -1)", "m[:1, :, None]"),
    *["transpose(t, (1, -1, 0))", "swapaxes(t, 0, -1)", "moveaxis(img, (0, 1), (-1, 0))", "moveaxis(t, 2, 0)"],
    *each("flip", "t, 1", "t, (0, -1)"),
    *each("rot90", "x", "t, 2", "t, 3, (2, 0)", "x, 4"),
    *each("roll", "x, 5", "x, -1, 1", "t, (1, 2), (0, 2)"),
    *each("broadcast_to", "v, (2, 3, 4)"),
    *each("tile", "x, 2", "x, (2, 1, 3)", "x, (2, 1)"),
    *each("repeat", "x, 2", "t, 3, 1", "x, [1, 0, 2], 0", "x, [2], -1"),
    *each("pad", "x, ((1, 0), (2, 1))", "x, ((1, 1),), 'reflect'", "x, ((0, 2), (1, 1)), 'symmetric'"),
    "pad(j, ((1, 0), (0, 1)), constant_values=7)",
    *each("concatenate stack", "[x, y]", "[x, j], -1", "[x]"),
    *each("append", "x, v", "x, y, 1"),
    *each("hstack dstack column_stack", "[x, y]", "[v, v]"),
    "vstack([x, j])",
    *each("split", "x, 2, 1", "t, [1, 3], 1"),
    *["array_split(m, 3, 1)", "hsplit(x, 2)", "vsplit(m, [1])", "dsplit(t, 2)", "unstack(t, axis=-1)"],
    *each("meshgrid", "v, w", "v, w, v, indexing='ij'", "w, v, v"),
    *each("view", "x, 'int32'", "j, 'uint8'", "u8, 'int16'"),
    "rearrange(t, 'b n (h d) -> b h (n d)', h=2)",
    *each("zeros ones empty", "(2, 3)", "(2,), 'int8'", "shape(x), 'bool'"),
    *each("zeros_like ones_like empty_like", "x", "j, 'float16'"),
    *["full((2, 4), v)", "full((2,), 3, 'int64')", "full_like(j, 2.5)", "full_like(x, s)"],
    *each("arange", "5", "1, 9, 3", "0.5, 3", "4, dtype='float16'", "shape(x)[0]", "5, dtype='int8'"),
    *each("linspace", "0, 1, 5", "v, 2.0, 3, axis=1", "0, 1, 4, False, True", "1.0, 2.0, 1"),
    *each("logspace geomspace", "1.0, 3.0, 4", "p[0], q[0], 3, False"),
    *each("eye tri", "3", "3, 4, 1", "4, 3, -2, 'int32'"),
    *each("identity bartlett blackman hamming hanning", "1", "6", "7"),
    *each("kaiser", "6, 5.0", "1, 5.0"),
    *each("tril triu", "x", "t, 1", "b, -1"),
    *each("diag diagflat", "v", "v, -2", "x, 1"),
    *each("diagonal", "x", "t, -1, 2, 1", "m, 7"),
    *each("vander", "v", "p[0], 3, True", "j[0]"),
]

INDEXING = [
    *each("take", "x, j[:, :2]", "t, array([-1, 2, 2]), 1", "m, i, 0"),
    *each("take_along_axis", "x, i - 2, 1", "t, i[:, :2, None], 1", "x, labels"),
    *each("sort argsort", "x", "t, 1", "j, None", "b", "u8, 0"),
    *each("argpartition", "w, 3", "t, 1, 1"),
    *each("top_k", "x, 2", "j, 4"),
    *["in_top_k(labels, x, 2)", "in_top_k(tokens % 4, t, 1)", "nonzero(i)", "unravel_index(i * 3, (2, 5))"],
    *each("searchsorted", "sort(w), x", "arange(4), i, 'right'"),
    *each("digitize", "x, [-1, 0, 0.5]", "j, [0, 3]"),
    *each("isin", "j, i", "j, i[0], invert=True"),
    *each("bincount", "i[0]", "i, minlength=6", "i[1], x[0]"),
    *each(
        "unique", "j", "j, True, True, True, True", "i, False, size=7, fill_value=9", "i % 2, True, True, True, axis=1"
    ),
    "scatter(array([[0], [2], [0]]), x, (5, 4))",
    *[
        f"scatter_update(m, array([[1, 2], [3, 0], [0, 4]]), v[:3], {how!r})"
        for how in (None, "add", "max", "min", "mul")
    ],
    "scatter_update(m, array([[1], [1]]), m[2:], 'mul')",
    *["slice(t, (0, 1, 2), (2, 3, -1))", "slice_update(m, (1, 2), x[:2, :2])", "slice_update(m, (3, 4), x[:2, :2])"],
    *each("one_hot", "i, 4", "j, 5, 0, 'int32'", "labels, 3, dtype='bool'"),
    *each("multi_hot", "i, 5", "labels, 4"),
    *["matmul(one_hot(labels, 4, sparse=True), m)", "matmul(multi_hot(i, 4, sparse=True), m)"],
]

PRODUCTS = [
    *each("matmul dot", "x, m", "t, m", "v, m", "x, v", "v, v", "j, transpose(i)"),
    *each("matmul", "t, swapaxes(u, 1, 2)", "x, squares", "i8, transpose(i8)", "z, transpose(z)"),
    *["dot(s, x)", "dot(x, squares)", "vdot(x, y)", "inner(x, t)", "inner(s, x)", "outer(x, v)", "outer(labels, v)"],
    *each("tensordot", "x, y", "t, m, 1", "t, m, ((1, 2), (1, 0))", "v, w, 0"),
    *each("einsum", "'ij,jk', x, m", "'bnf,bmf->bnm', t, u", "'...f,fk,k->...', t, m, w[:5]", "'ii', square"),
    *each("einsum", "'ab,cb->ac', i8, i8", "'ab->b', j"),
    *each("kron", "x, m", "v, x"),
    *each("cross", "x[:, :3], y[:, :3]", "x[:, :2], y[0, :3]", "x[:, :2], y[:, :2]", "m[:3], m[1:], axis=0"),
    "cdist(t, x)",
]

# Singular vectors and eigenvectors have no fixed sign.
LINALG = [
    *each("cholesky cholesky_inverse", "spd", "spd, True"),
    *each("det inv slogdet pinv matrix_rank", "square", "squares"),
    *["logdet(spd)", "lu_factor(square)", "pinv(m)", "pinv(m, 0.5)", "matrix_rank(outer(v, v))", "matrix_rank(m, 1.0)"],
    *["eigh(spd)[0]", "abs(eigh(spd)[1])", "sort(real(eig(spd)[0]))", "svd(m, compute_uv=False)"],
    *["[abs(part) for part in svd(m, False)]", "[abs(part) for part in qr(transpose(m))]"],
    "[abs(part) for part in qr(square, 'complete')]",
    *each("solve solve_triangular", "square, m", "square, v", "squares, x"),
    "solve_triangular(square, m, True)",
    *each("lstsq", "transpose(m), w[:5]", "m, square"),
    *each("matrix_power", "square, 0", "squares, 5", "square, -2"),
    *each("norm", "x", "v", "x, 1, 1", "x, 3, 0, True", "x, np.inf, 1", "x, -np.inf, 0", "i, 0, 1"),
    *[f"norm(t, {order}, (1, 2))" for order in ("'fro'", "'nuc'", 1, -1, 2, -2, "np.inf", "-np.inf")],
]

SIGNALS = [
    *each("fft fft2 ifft2 irfft", "(x, y)"),
    *each("rfft", "wave", "w, 4", "x, 9"),
    *each("irfft", "(x, y), 5", "(x, y), 10"),
    "extract_sequences(wave, 9, 4)",
    *each("stft", "wave, 12, 4, 16", "wave, 7, 3, 8, 'hamming', False", "wave, 8, 4, 8, None", "wave, 7, 2, 8, w"),
    *each("istft", "(t, u), 6, 2, 6", "(t, u), 5, 2, 7, 9, 'hamming'", "(t, u), 6, 3, 6, None, None, False"),
]

NETWORKS = [
    *each("relu relu6 sigmoid softplus softsign silu swish log_sigmoid leaky_relu hard_sigmoid hard_silu", "x * 4"),
    *each("hard_swish elu selu gelu celu glu hard_tanh hard_shrink soft_shrink tanh_shrink squareplus", "x * 4"),
    *each("sparse_plus sparse_sigmoid", "x"),
    *each("softmax log_softmax sparsemax", "x", "t, 1"),
    *each("softmax log_softmax", "x, None", "t, (1, 2)"),
    *["elu(x, 0.5)", "gelu(x, False)", "celu(x, 2.0)", "leaky_relu(x, 0.1)", "threshold(x, 0.1, 7.0)", "glu(m, 0)"],
    *each("moments", "t, [0, 1]", "t, [-1], True", "x16, [0]"),
    *each("batch_normalization", "t, v, p[0], -1, x[0], y[0]", "t, w[:5], abs(m[0]), 1"),
    *each("layer_normalization", "t", "t, v, x[0]", "t, axis=(1, 2)"),
    *each("rms_normalization normalize", "t", "t, axis=1"),
    *["rms_normalization(t, v)", "normalize(x, order=1)", "psnr(p, q, 1.0)"],
    *each("binary_crossentropy", "p, q", "b, x, True", "p, sigmoid(x * 20)"),
    *each("categorical_crossentropy", "p, q", "p, x, True", "p, x, True, 0", "one_hot(labels, 4), softmax(x * 20)"),
    *each("sparse_categorical_crossentropy", "labels, p", "tokens % 4, t, True", "labels[:, None], softmax(x * 20)"),
    "ctc_loss(i[:, :2] % 3 + 1, t, array([2, 1, 2]), array([5, 4, 5]))",
    *each("ctc_decode", "t, array([5, 4, 3])", "t, array([5, 4, 3]), 'beam_search', 4, 2, mask_index=1"),
    *each("dot_product_attention", "heads, keys, values", "heads, heads, heads, is_causal=True, scale=0.3"),
    "dot_product_attention(heads, keys, values, w, mask=wave[:, None, None, :7] > 0)",
    *each("max_pool average_pool", "line, 2", "line, 3, 2, 'same'", "img, (2, 3), 1", "vol, 2, 1, 'same'"),
    *each("max_pool average_pool adaptive_max_pool adaptive_average_pool", "img, 3, data_format='channels_first'"),
    *each("adaptive_max_pool adaptive_average_pool", "line, 4", "img, (3, 5)", "vol, (2, 3, 4)"),
    *each("conv depthwise_conv", "line, k1", "line, k1, 2, 'same'", "line, k1, dilation_rate=2", "img, k2, 2, 'same'"),
    *each("conv depthwise_conv", "img, k2, 1, 'same', None, (2, 3)", "img, k2, 2, 'same', None, 2"),
    *each("conv depthwise_conv", "moveaxis(img, -1, 1), k2, data_format='channels_first'"),
    *each("conv", "img, k2, (2, 1)", "img, k2[:, :, :2]", "vol, k3, 2, 'same'", "vol, k3, dilation_rate=2"),
    *each("separable_conv", "line, k1, img[:1, :, 0]", "img, k2, img[:1, None, :, 0], 2, 'same'"),
    *each("conv_transpose", "line, vol[0, 0, :3, :4, :1] * v, 2", "img, img[0, :3, :2, None] * 0.5, (2, 3), 'same'"),
    *each("conv_transpose", "img, img[1, :3, :2, None], 2, 'valid', 1", "vol, swapaxes(k3, 3, 4), 2, 'same'"),
    *each("depth_to_space space_to_depth", "img[:, :, :6], 2", "img[:, :, :6], 2, 'channels_first'"),
    *each("unfold", "img, 2", "img, (3, 2), 2, 1, (2, 1)"),
    *each("fold", "unfold(img, 2), (7, 4), 2", "unfold(img, 3, 1, 1, 2), (7, 4), 3, 1, 1, 2"),
]

IMAGES = [
    *each("image.rgb_to_grayscale image.rgb_to_hsv image.hsv_to_rgb image.gaussian_blur", "rgb", "rgb[0]"),
    *each("image.rgb_to_grayscale image.sobel_edges", "moveaxis(rgb, -1, 1), 'channels_first'"),
    *[
        "image.sobel_edges(img)",
        "image.gaussian_blur(img, (5, 2), (2.0, 0.5))",
        "image.ssim(pixels, flip(pixels, 1), 255)",
    ],
    *[
        f"image.resize(rgb, (5, 13), {how!r})"
        for how in ("bilinear", "nearest", "bicubic", "lanczos3", "lanczos5", "area")
    ],
    *each("image.resize", "rgb[0], (3, 3), antialias=True", "rgb, (6, 3), crop_to_aspect_ratio=True"),
    "image.resize(rgb, (9, 4), pad_to_aspect_ratio=True, fill_value=0.5)",
    *[
        f"image.affine_transform(rgb, array([0.9, 0.3, -1.2, -0.2, 1.1, 0.7, 0, 0.01]), {how})"
        for how in ("'nearest'", "fill_value=2.0", "fill_mode='wrap'", "fill_mode='reflect'", "fill_mode='nearest'")
    ],
    "image.perspective_transform(rgb[0], [[0, 0], [9, 0], [0, 7], [9, 7]], [[1, 0.5], [8, 1], [0.5, 6], [9, 7.5]])",
    *[
        f"image.map_coordinates(m, t[:2] * 4, {order}, {mode!r}, 0.5)"
        for order in (0, 1)
        for mode in ("constant", "nearest", "wrap", "mirror", "reflect")
    ],
    *each("image.elastic_transform", "rgb, 2.0, 1.0, seed=3", "rgb[0], 3.0, 2.0, 'nearest', 'constant', seed=4"),
    *[
        f"image.scale_and_translate(rgb, (3, 5, 14, 3), [0.6, 1.5], [0.3, -1.0], (1, 2), {how})"
        for how in ("'linear'", "'cubic'", "'lanczos3'", "'lanczos5', False")
    ],
    *["image.crop_images(rgb, 1, 2, 0, 3)", "image.pad_images(rgb, 1, 2, 0, 3)", "image.extract_patches(img, 3, 2)"],
    *["image.extract_patches_3d(vol, 2)", "image.reconstruct_patches(image.extract_patches(rgb, 2), 2, (8, 10))"],
]

CONTROL = [
    *each("cond", "sum(x) > 0, lambda: x * 2, lambda: y", "sum(x) < 0, lambda: (x, y), lambda: (y * x, x)"),
    *each("switch", "labels[0], [sin, cos, exp], x", "labels[0] + 9, [sin, cos], x", "labels[0] - 9, [sin, cos], x"),
    *each("while_loop", "lambda n, a: n < 3, lambda n, a: (n + 1, a * y), (0, x)"),
    *each("while_loop", "lambda a: sum(a) < 99, lambda a: a * 2, p", "lambda a: sum(a) < 99, lambda a: a * 2, p, 2"),
    "fori_loop(1, 4, lambda n, a: a * y + cast(n, 'float32'), x)",
    *each("scan", "lambda a, e: (a * e, a + e), v, x", "lambda a, e: (a + e, a), v, x, reverse=True"),
    *each("scan", "lambda a, _: (a * v, a), v, None, 3"),
    *each(
        "associative_scan", "add, x", "multiply, t, True, 1", "lambda a, e: (a[0] * e[0], a[1] * e[0] + e[1]), (t, u)"
    ),
    *each("map vectorized_map", "lambda e: e * v, x", "lambda e: e[0] @ m + e[1][0], (t, x)"),
    "stop_gradient(x) * x",
    "custom_gradient(lambda a: (a * a, lambda upstream: upstream * 3))(x)",
    *["grad(lambda a: sum(sin(a) * y))(x)", "grad(lambda a, e: sum(a * a * e), (0, 1))(x, y)"],
    *["jvp(lambda a, e: sin(a) * e, (x, y), (p, q))", "jvp(lambda a: (a @ m, a), (x,), (p,), True)"],
]

RANDOM = [
    *each("random.normal random.uniform random.truncated_normal", "(3, 4), seed=1", "shape(x), 2, 3, 'float64', 2**40"),
    *each("random.randint", "(3, 4), -5, 9, seed=1", "(5,), 0, 200, 'uint8', 2"),
    *each("random.dropout", "x, 0.4, seed=1", "t, 0.5, (None, 1, 4), 2"),
    *each("random.shuffle", "x, seed=1", "t, 1, 2"),
    *["random.categorical(x, 6, seed=1)", "random.gamma((3, 4), 2.0, seed=1)", "random.beta((3, 4), 2.0, 0.5, seed=1)"],
    *["random.binomial((3, 4), 9.0, 0.3, seed=1)", "random.normal((3,), seed=random.SeedGenerator(5))"],
]

CASES = [
    *ELEMENTWISE,
    *REDUCTIONS,
    *SHAPES,
    *INDEXING,
    *PRODUCTS,
    *LINALG,
    *SIGNALS,
    *NETWORKS,
    *IMAGES,
    *CONTROL,
    *RANDOM,
]

# What they give is no tensor, or they make a variable.
EAGER_ONLY = ("convert_to_numpy(", "dtype(", "is_tensor(", "random.normal((3,), seed=random.SeedGenerator")

# TensorFlow's back end refuses these, so it runs another spelling.
SPELLINGS = {
    "vectorize(lambda a, e: sum(a * e), signature='(n),(n)->()')(t, v)": "sum(t * v, -1)",
    "conv_transpose(line, img[0, :2, :3], dilation_rate=2)": (
        "conv_transpose(line, stack([img[0, 0, :3], 0 * img[0, 0, :3], img[0, 1, :3]]))"
    ),
}
CASES = list(dict.fromkeys([*CASES, *SPELLINGS]))
