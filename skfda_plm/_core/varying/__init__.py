"""Which coefficients are zero, constant or varying, and the kernel estimator."""
