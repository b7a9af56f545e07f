"""Trains on pandas's columns and on the same values as arrays, and prints both results. It runs where pandas is."""

import json

import keras
import numpy as np
import pandas as pd

random = np.random.default_rng(0)
table = pd.DataFrame(
    {"real": random.normal(size=12), "count": random.integers(0, 5, 12), "word": list("abcd" * 3)},
    index=random.permutation(12),  # Rows go by position, and not by label.
)


def results(numbers, words, labels, weights):
    keras.utils.set_random_seed(0)
    inputs = {"numbers": keras.Input((2,), name="numbers"), "words": keras.Input((1,), dtype="string", name="words")}
    found = keras.layers.StringLookup(vocabulary=list("abc"), output_mode="multi_hot")(inputs["words"])
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.concatenate([inputs["numbers"], found])))
    model.compile("sgd", "mse")
    x = {"numbers": numbers, "words": words}
    history = model.fit(x, labels, batch_size=3, sample_weight=weights, validation_split=0.25, verbose=0).history
    return [*history["loss"], *history["val_loss"], *model.predict(x, verbose=0).ravel().tolist()]


columns = table[["real", "count"]], table["word"], table["count"] > 1, table["real"].abs()
arrays = [column.to_numpy() for column in columns]
print(json.dumps([results(*columns), results(arrays[0], arrays[1][:, None], *arrays[2:])]))
