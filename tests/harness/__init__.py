"""What the scenario and interop tests share; tests/README.md is the tour. The fixtures are in conftest.py."""
