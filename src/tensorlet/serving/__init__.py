"""`tensorlet serve`: TensorFlow Serving's REST and gRPC interfaces, over versions of models that come and go.

One event loop owns all of a server's state, so none of it has a lock. Threads only load models, run them, and convert
large bodies.
"""
