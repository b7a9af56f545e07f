"""`tensorlet predict`: streams the records of files through a model. Only `media` and `sources` do without the extra "data"."""
