from tensorlet.keras.backend.export import SavedModelExportArchive

__all__ = ["SavedModelExportArchive"]
