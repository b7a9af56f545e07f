"""Fine-tunes a SavedModel on scikit-learn's handwritten digits, without TensorFlow or the model's source code.

python examples/fine_tune_digits.py MODEL [--epochs N]

The model's serving signature must take a batch of 64 pixels per image and give 10 logits for each.
"""

import argparse

import numpy as np
from rich.progress import track
from sklearn.datasets import load_digits

import tensorlet as tl

BATCH_SIZE = 50
HELD_OUT = 397


def fine_tune(model, epochs):
    """Returns the accuracy on the held-out digits before and after."""
    digits, rng = load_digits(), np.random.default_rng(0)
    images, labels = np.float32(digits.data / 16), digits.target
    test, train = np.split(rng.permutation(len(labels)), [HELD_OUT])
    signature = model.signatures["serving_default"]
    (input_name,) = signature.structured_input_signature[1]
    optimizer = tl.optimizers.Adam()

    def logits(images):
        (output,) = signature(**{input_name: images}).values()
        return output

    def accuracy():
        return np.mean(logits(images[test]).numpy().argmax(axis=1) == labels[test])

    @tl.function
    def step(images, labels):
        with tl.GradientTape() as tape:
            loss = tl.reduce_mean(tl.nn.sparse_softmax_cross_entropy_with_logits(labels, logits(images)))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    before = accuracy()
    for epoch in track(range(epochs), "Training"):
        batches = rng.permutation(train).reshape(-1, BATCH_SIZE)
        losses = [float(step(images[batch], labels[batch])) for batch in batches]
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    return before, accuracy()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="the SavedModel's folder")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    before, after = fine_tune(tl.load(options.model), options.epochs)
    print(f"held-out accuracy: {before:.1%} before, {after:.1%} after")


if __name__ == "__main__":
    main()
