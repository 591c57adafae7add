"""A network in the form that the MAP kernels take, and how it is conditioned."""
