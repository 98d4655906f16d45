"""The benchmark behind `make bench`; README.md describes the method."""
