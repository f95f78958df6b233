"""Batching, compiling and caching. The only code that knows the internals of JAX or the options of XLA."""
