# What builds the Python package, and lints the tests' Python scripts
channels: [conda-forge]
dependencies:
  - python=3.12
  - python-build=1.6.1
  - setuptools=84.0.0
  - wheel=0.48.0
  - ruff=0.16.9
