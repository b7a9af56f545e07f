"""`fit`, `evaluate` and `predict`, and the steps that they repeat."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from keras.src import callbacks as keras_callbacks
from keras.src import metrics, optimizers, tree
from keras.src.backend import config
from keras.src.trainers.data_adapters import array_slicing, data_adapter_utils
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight
from keras.src.trainers.trainer import BaseTrainer
from keras.src.utils.python_utils import pythonify_logs
from keras.src.utils.traceback_utils import filter_traceback

from tensorlet.api import arrays, sparse
from tensorlet.autodiff.tape import GradientTape
from tensorlet.core.composites import Composite, SparseTensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.batches import Epochs, with_text_as_tensors
from tensorlet.keras.backend.steps import CompiledStep, as_tensor
from tensorlet.keras.backend.tensors import outside_graphs

_Logs = dict[str, Any]


class Trainer(BaseTrainer):
    """The part of `keras.Model` that a back end supplies. `keras.Model` documents the methods."""

    def __init__(self) -> None:
        super().__init__()
        self.train_function: Any = None
        self.test_function: Any = None
        self.predict_function: Any = None

    def _forward(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _tracked_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool) -> Any:
        loss = self._compute_loss(x=x, y=y, y_pred=y_pred, sample_weight=sample_weight, training=training)
        first = next(leaf for leaf in tree.flatten(x) if leaf is not None)
        self._loss_tracker.update_state(loss, sample_weight=tensors.shape(first)[0])
        return loss

    def train_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        with GradientTape() as tape:
            y_pred = self._forward(x, training=True)
            loss = self._tracked_loss(x, y, y_pred, sample_weight, training=True)
            if self.optimizer is not None:
                loss = self.optimizer.scale_loss(loss)
        if weights := self.trainable_weights:
            self.optimizer.apply(tape.gradient(loss, weights), weights)
        else:
            warnings.warn(f"the model {self.name!r} has no trainable weights", stacklevel=2)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def test_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self._forward(x, training=False)
        self._tracked_loss(x, y, y_pred, sample_weight, training=False)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._forward(unpack_x_y_sample_weight(data)[0], training=False)

    def _execution(self, step: Callable[[Any], Any], join: Callable[[list[Any]], Any]) -> Callable[..., Any]:
        """A function that runs the step on the next `steps_per_execution` batches, and joins the results."""
        compiled, count = None if self.run_eagerly else CompiledStep(step), self.steps_per_execution

        def execute(batches: Iterable[Any], batch_size_varies: bool = False) -> Any:
            results = [
                step(tree.map_structure(as_tensor, batch)) if compiled is None else compiled(batch, batch_size_varies)
                for _, batch in zip(range(count), batches, strict=False)
            ]
            return results[0] if len(results) == 1 else join(results)

        return execute

    def make_train_function(self, force: bool = False) -> Any:
        if self.train_function is None or force:
            self.train_function = self._execution(self.train_step, list.pop)
        return self.train_function

    def make_test_function(self, force: bool = False) -> Any:
        if self.test_function is None or force:
            self.test_function = self._execution(self.test_step, list.pop)
        return self.test_function

    def make_predict_function(self, force: bool = False) -> Any:
        if self.predict_function is None or force:
            self.predict_function = self._execution(self.predict_step, _joined)
        return self.predict_function

    def _callback_list(self, callbacks: Any, verbose: Any, data: Epochs, epochs: int = 1, **options: Any) -> Any:
        if isinstance(callbacks, keras_callbacks.CallbackList):
            return callbacks
        return keras_callbacks.CallbackList(
            callbacks,
            add_progbar=verbose != 0,
            verbose=verbose,
            epochs=epochs,
            steps=data.num_batches,
            model=self,
            **options,
        )

    def _epochs(self, x: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Epochs:
        data = Epochs(x, y, sample_weight, steps_per_execution=self.steps_per_execution, **options)
        data.reset()
        return data

    @filter_traceback
    @outside_graphs()
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> Any:
        self._assert_compile_called("fit")
        if (limit := config.max_epochs()) and limit < epochs:
            warnings.warn(f"Keras's `max_epochs` setting ends this fit after {limit} epochs", stacklevel=2)
            epochs = limit
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = array_slicing.train_validation_split(
                with_text_as_tensors((x, y, sample_weight)), validation_split
            )
        data = self._epochs(
            x,
            y,
            sample_weight,
            batch_size=batch_size,
            steps=steps_per_epoch,
            shuffle=shuffle,
            class_weight=class_weight,
        )
        callbacks = self._callback_list(callbacks, verbose, data, epochs, add_history=True)
        self.stop_training = False
        self.make_train_function()
        callbacks.on_train_begin()
        validation, logs = None, None
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            self.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            logs = dict(self._get_metrics_result_or_logs(self._train_epoch(data, callbacks)))
            if validation_data is not None and self._should_eval(epoch, validation_freq):
                inputs, targets, weights = unpack_x_y_sample_weight(validation_data)
                size = validation_batch_size or batch_size
                validation = validation or Epochs(inputs, targets, weights, size, validation_steps).data_adapter
                found = self.evaluate(validation, steps=validation_steps, callbacks=callbacks, return_dict=True)
                logs.update((f"val_{name}", value) for name, value in found.items())
            callbacks.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        if isinstance(self.optimizer, optimizers.Optimizer) and epochs > 0:
            self.optimizer.finalize_variable_values(self.trainable_weights)
        callbacks.on_train_end(logs=logs)
        return self.history

    def _train_epoch(self, data: Epochs, callbacks: Any) -> _Logs:
        logs: _Logs = {}
        for first, last, batches in data:
            callbacks.on_train_batch_begin(first)
            logs = self.train_function(batches, data.batch_size_varies)
            callbacks.on_train_batch_end(last, logs)
            if self.stop_training:
                break
        return logs

    @filter_traceback
    @outside_graphs()
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
    ) -> Any:
        self._assert_compile_called("evaluate")
        data = self._epochs(x, y, sample_weight, batch_size=batch_size, steps=steps)
        callbacks = self._callback_list(callbacks, verbose, data)
        self.stop_evaluating = False
        self.make_test_function()
        callbacks.on_test_begin()
        self.reset_metrics()
        logs: _Logs = {}
        for first, last, batches in data:
            callbacks.on_test_batch_begin(first)
            logs = self.test_function(batches, data.batch_size_varies)
            callbacks.on_test_batch_end(last, logs)
            if self.stop_evaluating:
                break
        logs = pythonify_logs(self._get_metrics_result_or_logs(logs))
        callbacks.on_test_end(logs)
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @filter_traceback
    @outside_graphs()
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        data = self._epochs(x, batch_size=batch_size, steps=steps)
        callbacks = self._callback_list(callbacks, verbose, data)
        self.stop_predicting = False
        self.make_predict_function()
        callbacks.on_predict_begin()
        outputs = []
        for first, last, batches in data:
            callbacks.on_predict_batch_begin(first)
            outputs.append(self.predict_function(batches, data.batch_size_varies))
            callbacks.on_predict_batch_end(last, {"outputs": outputs[-1]})
            if self.stop_predicting:
                break
        callbacks.on_predict_end()
        if not outputs:
            raise ValueError("`predict` was given no data")
        return _joined(outputs)

    def _on_batch(self, function: Callable[..., _Logs], batch: tuple[Any, ...], return_dict: bool) -> Any:
        self.reset_metrics()
        logs = pythonify_logs(function([batch]))
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @outside_graphs()
    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._assert_compile_called("train_on_batch")
        if class_weight is not None:
            if sample_weight is not None:
                raise ValueError("`train_on_batch` takes `sample_weight` or `class_weight`, but not both")
            sample_weight = data_adapter_utils.class_weight_to_sample_weights(y, class_weight)
        self.make_train_function()
        return self._on_batch(self.train_function, (x, y, sample_weight), return_dict)

    @outside_graphs()
    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        self._assert_compile_called("test_on_batch")
        self.make_test_function()
        return self._on_batch(self.test_function, (x, y, sample_weight), return_dict)

    @outside_graphs()
    def predict_on_batch(self, x: Any) -> Any:
        self.make_predict_function()
        return _joined([self.predict_function([(x,)])])

    # Custom steps that were written for Keras 2 use these two.

    def compiled_loss(self, y: Any, y_pred: Any, sample_weight: Any = None, regularization_losses: Any = None) -> Any:
        """The model's own regularisation losses are always included."""
        return self.compute_loss(x=None, y=y, y_pred=y_pred, sample_weight=sample_weight)

    @property
    def compiled_metrics(self) -> "_CompiledMetrics":
        return _CompiledMetrics(self.metrics)


class _CompiledMetrics:
    def __init__(self, tracked: list[Any]) -> None:
        self._tracked = tracked

    def update_state(self, y: Any, y_pred: Any, sample_weight: Any = None) -> None:
        for metric in self._tracked:
            values = [y_pred] if isinstance(metric, metrics.Mean) else [y, y_pred]
            metric.update_state(*values, sample_weight=sample_weight)


def _joined(outputs: list[Any]) -> Any:
    """The outputs of several batches as those of one, in NumPy arrays unless they are sparse or ragged."""

    def join(*parts: Any) -> Any:
        if isinstance(parts[0], Composite):
            return sparse.concat(0, parts) if isinstance(parts[0], SparseTensor) else arrays.concat(parts, 0)
        if len(parts) == 1:
            return np.array(parts[0])
        return np.concatenate([np.atleast_1d(np.asarray(part)) for part in parts])

    return tree.map_structure(join, *outputs, none_is_leaf=False)
