from tensorlet.keras.backend.adaptation import adapt_training
from tensorlet.keras.backend.trainer import Trainer

__all__ = ["Trainer"]

adapt_training()
