"""`tensorlet predict`: streams the records of files through a model. All but `media` needs the extra "data"."""
