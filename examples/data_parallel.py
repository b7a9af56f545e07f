"""Fine-tunes a SavedModel on scikit-learn's handwritten digits, with each batch shared among replicas.

python examples/data_parallel.py MODEL FOLDER --devices 4            # on this process's devices
TF_CONFIG='{"cluster": {"worker": [...]}}' python examples/data_parallel.py MODEL FOLDER    # on `tensorlet worker`s
mpiexec -n 4 python examples/data_parallel.py MODEL FOLDER           # on MPI ranks

The model's serving signature must take a batch of 64 pixels per image and give 10 logits for each. FOLDER gets the
checkpoints and, at the end, the tuned model. A run resumes from the last checkpoint, as it does after losing a worker.
"""

import argparse
import os

import numpy as np
from sklearn.datasets import load_digits

import tensorlet as tl

BATCH_SIZE = 64
MPI_VARIABLES = {"PMI_RANK", "PMIX_RANK"}  # Each launcher sets one of them.


def find_replicas(context, options):
    if MPI_VARIABLES & os.environ.keys():
        from mpi4py import MPI

        return tl.ParallelDevice(["CPU:0"], communicator=MPI.COMM_WORLD)
    if "TF_CONFIG" in os.environ:
        credentials = tl.Credentials(authority=options.authority, token=os.environ.get("TENSORLET_TOKEN"))
        context.connect(None, timeout=options.patience, credentials=credentials)
        return tl.ParallelDevice([name for name in context.devices if name.startswith("/job:worker/")])
    return tl.ParallelDevice(context.devices)


def files(folder):
    """Not by `glob`, to which a folder such as "run[1]" would be a pattern."""
    names = tl.gfile.listdir(folder) if tl.gfile.exists(folder) else []
    return [f"{folder}/{name}" for name in sorted(names) if name.startswith("step-")]


def checkpoints(folder):
    """Oldest first. The index is written last, so a checkpoint that has one is whole."""
    return [path.removesuffix(".index") for path in files(folder) if path.endswith(".index")]


def save(replicas, state, folder, step):
    """The replicas are alike, so the first one's values stand for all."""
    values = {str(index): variable.numpy() for index, variable in enumerate(replicas.unpack(state)[0])}
    tl.write_checkpoint(f"{folder}/step-{step:08}", values)
    old = tuple(f"{prefix}." for prefix in checkpoints(folder)[:-2])
    for path in files(folder):
        if path.startswith(old):
            tl.gfile.remove(path)


def restore(state, folder):
    for latest in checkpoints(folder)[-1:]:
        stored = tl.read_checkpoint(latest)
        for index, variable in enumerate(state):
            variable.assign(stored[str(index)])


def train(replicas, options):
    """Runs in the replicas' scope, from the last checkpoint to the last step."""
    digits = load_digits()
    images, labels = np.float32(digits.data / 16), digits.target
    model, optimizer = tl.load(options.model), tl.optimizers.SGD(0.05, momentum=0.9)
    signature, variables = model.signatures["serving_default"], model.trainable_variables
    (input_name,) = signature.structured_input_signature[1]
    optimizer.build(variables)
    state = model.variables + optimizer.variables
    restore(state, options.folder)

    @tl.function
    def take_step(images, labels):
        with tl.GradientTape() as tape:
            (logits,) = signature(**{input_name: images}).values()
            share = tl.reduce_sum(tl.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)) / BATCH_SIZE
        loss, gradients = replicas.all_reduce((share, tape.gradient(share, variables)))
        optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return loss

    done = int(replicas.unpack(optimizer.iterations)[0])
    for step in range(done + 1, options.steps + 1):
        batch = np.random.default_rng(step).choice(len(labels), BATCH_SIZE, replace=False)
        shards = [np.array_split(batch, replicas.num_replicas)[replica] for replica in replicas.replica_ids]
        loss = take_step(replicas.pack(images[s] for s in shards), replicas.pack(labels[s] for s in shards))
        if 0 in replicas.replica_ids and (step % options.save_every == 0 or step == options.steps):
            save(replicas, state, options.folder, step)
            print(f"step {step}: loss {float(replicas.unpack(loss)[0]):.4f}", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="the SavedModel's folder")
    parser.add_argument("folder", help="where the checkpoints and the tuned model go")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--save-every", type=int, default=50, metavar="STEPS")
    parser.add_argument("--devices", type=int, default=2, help="how many replicas, without workers or MPI")
    parser.add_argument("--patience", type=float, default=600, help="how many seconds to wait for a worker")
    parser.add_argument("--authority", help="the PEM certificate that has signed the workers'")
    options = parser.parse_args(arguments)
    with tl.Context(cpu_devices=options.devices) as context:
        replicas = find_replicas(context, options)
        while True:
            try:
                with replicas:
                    train(replicas, options)
                break
            except (tl.errors.UnavailableError, tl.errors.AbortedError) as error:
                if "TF_CONFIG" not in os.environ:
                    raise
                print(f"waiting for a worker to be replaced: {error.message}", flush=True)
                context.update(None, timeout=options.patience)
        if 0 in replicas.replica_ids:
            model = tl.load(options.model)
            restore(model.variables, options.folder)
            model.save(f"{options.folder}/model")


if __name__ == "__main__":
    main()
