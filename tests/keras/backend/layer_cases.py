"""Every built-in layer: how to make it, and the arguments to call it on."""


def each(names, settings, *calls):
    return [(f"{name}({settings})", arguments) for name in names.split() for arguments in calls]


def by_rank(names, settings, inputs=("line", "img", "vol")):
    """Each name holds a place for 1, 2 or 3."""
    return [(f"{name.format(rank)}({settings})", x) for name in names.split() for rank, x in enumerate(inputs, 1)]


FIRST = "data_format='channels_first'"

CORE = [
    *each("Dense TernaryDense", "5, activation='relu'", "x", "t"),
    *each("Dense", "5, lora_rank=2", "x"),
    *each("Dense", "5, dtype='mixed_float16'", "x"),
    *each("Dense", "5, dtype='float64'", "x64"),
    *each("EinsumDense", "'abc,cde->abde', (5, 2, 3), bias_axes='de'", "t"),
    *each("Embedding ReversibleEmbedding", "6, 3, mask_zero=True", "tokens"),
    *each("Identity Flatten ELU LeakyReLU PReLU ReLU Softmax Masking UnitNormalization", "", "t"),
    *each("Activation", "'mish'", "x"),
    *each("ReLU", "max_value=1.0, negative_slope=0.1, threshold=0.2", "x"),
    *each("Softmax", "axis=1", "t, mask=kept[..., None]"),
    *each("Lambda", "lambda a: a * a - 1", "x"),
    *each("ActivityRegularization", "0.1, 0.2", "x"),
    *each("Add Subtract Multiply Average Maximum Minimum Concatenate", "", "[t, u]"),
    *each("Dot", "-1", "[t, u]"),
    *each("Dot", "1, normalize=True", "[x, y]"),
    *each("Reshape", "(-1, 2)", "t"),
    *each("Permute", "(2, 1)", "t"),
    *each("RepeatVector", "2", "x"),
    *each("Flatten", FIRST, "img"),
    *each("Dropout AlphaDropout GaussianDropout GaussianNoise", "0.3", "t"),
    *by_rank("SpatialDropout{}D", "0.4"),
    *each("BatchNormalization LayerNormalization RMSNormalization", "", "x", "img"),
    *each("BatchNormalization LayerNormalization", "axis=1, center=False", "img"),
    *each("BatchNormalization", "", "t, mask=kept"),
    *each("GroupNormalization", "2", "img"),
    *each("SpectralNormalization TimeDistributed", "Dense(3)", "t"),
    *each("TimeDistributed", "Conv2D(2, 2)", "clip"),
    *each("Attention AdditiveAttention", "use_scale=True", "[t, u]", "[t, u], mask=[kept, kept], use_causal_mask=True"),
    *each("MultiHeadAttention", "2, 3", "t, line", "t, u, value_mask=kept, use_causal_mask=True"),
    *each("MultiHeadAttention", "2, 3, dropout=0.2", "t, u, return_attention_scores=True"),
    *each("GroupedQueryAttention", "3, 4, 2", "t, line"),
]

WINDOWS = [
    *by_rank("Conv{}D Conv{}DTranspose", "3, 2, activation='tanh'"),
    *by_rank("Conv{}D Conv{}DTranspose", "2, 3, strides=2, padding='same'"),
    *by_rank("Conv{}D", "4, 2, dilation_rate=2, padding='same'"),
    *each("Conv1D", "3, 3, padding='causal', dilation_rate=2", "line"),
    *each("Conv2D", "6, 3, groups=2", "img"),
    *each("Conv2D", f"2, 2, {FIRST}", "img"),
    *by_rank("DepthwiseConv{}D", "3, strides=2, depth_multiplier=2, padding='same'", ("line", "img")),
    *by_rank("SeparableConv{}D", "5, 2, dilation_rate=2", ("line", "img")),
    *by_rank("MaxPooling{}D AveragePooling{}D", "3, 2, 'same'"),
    *by_rank("AdaptiveMaxPooling{}D AdaptiveAveragePooling{}D", "4"),
    *by_rank("GlobalMaxPooling{}D GlobalAveragePooling{}D UpSampling{}D ZeroPadding{}D", ""),
    *by_rank("Cropping{}D", "1"),
    *each("GlobalAveragePooling1D", "", "t, mask=kept"),
    *each("UpSampling2D", "(2, 3), interpolation='bilinear'", "img"),
]

RECURRENT = [
    *each("LSTM GRU SimpleRNN", "3", "t", "t, mask=kept"),
    *each("LSTM GRU", "3, return_sequences=True, return_state=True, go_backwards=True", "t", "t, mask=kept"),
    *each("LSTM GRU", "3, return_sequences=True, unroll=True", "t, mask=kept"),
    *each("LSTM GRU", "3, dropout=0.3, recurrent_dropout=0.3", "t"),
    *each("LSTM", "4, activation='relu', recurrent_activation='hard_sigmoid'", "t, initial_state=[x, y]"),
    *each("GRU", "4, reset_after=False", "t, initial_state=x"),
    *each("Bidirectional", "LSTM(3, return_sequences=True)", "t", "t, mask=kept"),
    *each("Bidirectional", "GRU(3), 'sum'", "t"),
    *each("RNN", "StackedRNNCells([LSTMCell(3), GRUCell(2), SimpleRNNCell(4)]), return_sequences=True", "t"),
    *by_rank("ConvLSTM{}D", "2, 2, padding='same', return_sequences=True", ("img", "clip", "film")),
]

PREPROCESSING = [
    *each("Rescaling", "0.5, 1", "rgb"),
    *each("Normalization", "mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]", "x"),
    *each("Discretization", "[-0.5, 0, 1]", "x"),
    *[(f"CategoryEncoding(4, {mode!r})", "i") for mode in ("one_hot", "multi_hot", "count")],
    *each("MelSpectrogram", "16, 4, sampling_rate=800, num_mel_bins=4", "wave"),
    *each("STFTSpectrogram", "'log', 8, 4", "wave[..., None]"),
    *each("CenterCrop Resizing RandomCrop", "6, 5", "rgb"),
    *each("AutoContrast Equalization Solarization RandomFlip RandomGrayscale RandomInvert RandomErasing", "", "pixels"),
    *each("RandomGaussianBlur RandomPerspective RandomElasticTransform CutMix MixUp RandAugment", "", "pixels"),
    *each("AugMix", "num_chains=1, chain_depth=1, all_ops=False", "pixels"),
    *each("ContrastLimitedAdaptiveHistogramEqualization", "tile_grid_size=(2, 2)", "pixels"),
    *each("RandomBrightness RandomColorDegeneration RandomContrast RandomHue RandomRotation", "0.3", "pixels"),
    *each("RandomSaturation RandomSharpness RandomZoom RandomShear", "0.3", "pixels"),
    *each("RandomTranslation", "0.2, 0.3", "pixels"),
    *each("RandomPosterization", "4", "pixels"),
    *each("RandomColorJitter", "brightness_factor=0.2, contrast_factor=0.2, hue_factor=0.2", "pixels"),
    *each("Mosaic", "", "pixels"),
    *each(
        "MaxNumBoundingBoxes",
        "3, bounding_box_format='xyxy'",
        "{'images': rgb, 'bounding_boxes': {'boxes': t, 'labels': tokens}}",
    ),
    *each("Pipeline", "[Rescaling(2.0), RandomFlip()]", "rgb"),
]

TEXT = [
    *each("StringLookup", "vocabulary=['a', 'ccc']", "words"),
    *each("StringLookup", "vocabulary=['a', 'ccc'], num_oov_indices=3, output_mode='multi_hot'", "words"),
    *each("StringLookup", "vocabulary=['a', 'ccc', 'e'], invert=True", "i"),
    *each("IntegerLookup", "vocabulary=[-3, 5, 2], mask_token=0", "j"),
    *each("IntegerLookup", "vocabulary=[3, 1], output_mode='count'", "i64"),
    *each("TextVectorization", "vocabulary=['cat', 'dog'], output_sequence_length=4", "lines"),
    *each("TextVectorization", "vocabulary=['cat', 'a cat'], ngrams=2, output_mode='multi_hot'", "lines"),
    *each("Hashing", "7", "words", "j"),
    *each("Hashing", "7, salt=3, output_mode='one_hot'", "lines"),
    *each("HashedCrossing", "7", "(lines, labels)"),
]

CASES = {
    f"{layer}({arguments})": (layer, arguments)
    for layer, arguments in CORE + WINDOWS + RECURRENT + PREPROCESSING + TEXT
}
DRAWS_MORE_IN_A_TRACE = {"AugMix(num_chains=1, chain_depth=1, all_ops=False)"}
