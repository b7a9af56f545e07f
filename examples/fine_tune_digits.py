"""Fine-tunes a SavedModel on scikit-learn's handwritten digits, without TensorFlow or the model's source code.

python examples/fine_tune_digits.py [MODEL] [--epochs N] [--save FOLDER]

The model's serving signature must take a batch of 64 pixels per image and give 10 logits for each. Without MODEL, a
small network that has only ever seen the digits 0 to 4 is made first, and stands in for one.
"""

import argparse
import tempfile

import numpy as np
from rich.progress import track
from sklearn.datasets import load_digits

import tensorlet as tl

BATCH_SIZE = 50
HELD_OUT = 397


def digits():
    """The images and labels to train on, and those that are held out."""
    data = load_digits()
    images, labels = np.float32(data.data / 16), data.target
    test, train = np.split(np.random.default_rng(0).permutation(len(labels)), [HELD_OUT])
    return (images[train], labels[train]), (images[test], labels[test])


def logits(model, images):
    signature = model.signatures["serving_default"]
    (input_name,) = signature.structured_input_signature[1]
    (output,) = signature(**{input_name: images}).values()
    return output


def accuracy(model, images, labels):
    return np.mean(logits(model, images).numpy().argmax(axis=1) == labels)


def train(model, images, labels, epochs, title):
    optimizer = tl.optimizers.Adam(0.003)
    examples = tl.data.Dataset.from_tensor_slices((images, labels))
    batches = examples.shuffle(len(labels), seed=0).batch(BATCH_SIZE, drop_remainder=True).prefetch(tl.data.AUTOTUNE)

    @tl.function
    def step(images, labels):
        with tl.GradientTape() as tape:
            loss = tl.reduce_mean(tl.nn.sparse_softmax_cross_entropy_with_logits(labels, logits(model, images)))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    for epoch in track(range(epochs), title):
        losses = [float(step(*batch)) for batch in batches]
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}")


def write_stand_in(folder, images, labels):
    first, second = (tl.Variable(tl.random.normal(shape, stddev=0.1, seed=1)) for shape in ([64, 128], [128, 10]))
    serve = tl.function(lambda pixels: tl.nn.relu(pixels @ first) @ second, [tl.TensorSpec([None, 64])])
    tl.save({"first": first, "second": second, "serve": serve}, folder)
    model = tl.load(folder)
    train(model, images[labels < 5], labels[labels < 5], 3, "Making a model of 0 to 4")
    model.save(folder)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", help="the SavedModel's folder")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--save", metavar="FOLDER", help="where to write the fine-tuned model")
    options = parser.parse_args(arguments)
    training, held_out = digits()
    with tempfile.TemporaryDirectory() as stand_in:
        if options.model is None:
            write_stand_in(stand_in, *training)
        model = tl.load(options.model or stand_in)
        before = accuracy(model, *held_out)
        train(model, *training, options.epochs, "Fine-tuning")
        print(f"held-out accuracy: {before:.1%} before, {accuracy(model, *held_out):.1%} after")
        if options.save:
            model.save(options.save)


if __name__ == "__main__":
    main()
