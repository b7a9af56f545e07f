from tensorlet.keras.backend.trainer import Trainer

__all__ = ["Trainer"]
