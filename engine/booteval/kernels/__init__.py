"""What the compiled kernels share: vector lanes, random bits, and the decorator."""
