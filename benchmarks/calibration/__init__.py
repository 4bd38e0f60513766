"""The calibration study of the background treatments. Run `python -m benchmarks.calibration`."""
