"""Ready-made oracles, each with its kernels."""
