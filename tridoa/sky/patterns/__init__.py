"""Antennas whose response depends on direction.

`files` solves a deck or reads a solver's far fields, `smooth` interpolates them, and `view` holds
the part of the sky and the band that a network is trained for.
"""
