# The test-only stand-in for the CUDA driver.
