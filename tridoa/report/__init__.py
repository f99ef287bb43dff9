"""Area, timing, latency and accuracy of a build: measured, judged and shown."""
