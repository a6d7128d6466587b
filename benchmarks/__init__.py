"""Monte Carlo studies and timings; run each as ``python -m benchmarks.<name>``."""
