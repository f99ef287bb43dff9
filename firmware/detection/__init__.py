"""From an integration's matrices to one job for each source."""
