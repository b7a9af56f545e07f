"""The package that Keras imports for `KERAS_BACKEND=tensorlet`. The back end itself is `tensorlet.keras.backend`."""
