from tensorlet.keras.backend.interface import *  # noqa: F403
