"""An unknown smooth function of a whole curve: candidate kernels, and their stack."""
