"""The batches of an epoch, from arrays, datasets, generators and Keras's other sources."""

from keras.src.trainers.epoch_iterator import EpochIterator


class Epochs(EpochIterator):
    """Iterating over it gives one epoch: for each execution, its first step, its last step and its batches."""

    @property
    def batch_size_varies(self) -> bool:
        return bool(self.data_adapter.has_partial_batch) and self.data_adapter.num_batches != 1
