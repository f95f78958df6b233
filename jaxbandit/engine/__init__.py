"""One round, `rollout` and the chunked loop, in plain JAX. It knows the protocols, and no particular algorithm."""
