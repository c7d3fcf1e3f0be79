"""What every layer uses: batches, alerts, errors, and compiling kernels."""
