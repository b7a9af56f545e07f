"""`tensorlet predict`: streams the records of files through a model. Its tables need the extra "data"."""
