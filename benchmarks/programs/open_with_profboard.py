"""Open a trace and compute Overview, Operators and Kernels."""

import sys

import profboard

if __name__ == "__main__":
    profile = profboard.load(sys.argv[1])
    profile.overview()
    profile.operators()
    profile.kernels()
