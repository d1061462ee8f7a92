"""The test harness: the recorder, the stub API, drift checks and the pytest plugin."""
