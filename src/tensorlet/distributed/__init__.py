"""Work on several devices and machines: clusters, collectives and the parallel device."""
