"""Validate and index a plain JSON file with simdjson, making no Python objects. Prints its events."""

import sys

import simdjson

if __name__ == "__main__":
    print(len(simdjson.Parser().load(sys.argv[1])["traceEvents"]))
