"""From a QKeras model to an hls4ml project, its C simulation and its exact arithmetic."""
