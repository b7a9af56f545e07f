"""The back end of Keras. Keras imports its modules, through `keras_tensorlet`, while it is itself being imported."""
