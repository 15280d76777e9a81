"""Measurements. Run each as `python -m benchmarks.NAME`; docs/benchmarks.md has the results."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
