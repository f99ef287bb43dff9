"""The upset campaign: flips single bits of the simulated core, and sees what it then sends."""
