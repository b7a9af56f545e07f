"""Datasets and their iterators: the ops under `tl.data`, and under the input pipelines that models hold."""
