from tensorlet.keras.backend.adaptation import BackendLayer

__all__ = ["BackendLayer"]
