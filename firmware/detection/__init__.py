"""From an integration's matrices to one job for each source.

Two levels are kept for each cell as the sums are written, and one cell is scanned in each clock.
The 8 strongest peaks are held, or 16 for frames over 32,768, and the scan is repeated when more are
wanted. So `core.max_sources` costs time and hardly any logic.

A job's noise comes from cells 2 to 6 on each side. Cells whose peak exceeds the lower quartile of
those ten peaks by more than half the threshold, in decibels, are left out. Of the rest, the outer
six are summed. So the floor rests on 24 bins of plain noise, with a bias under 2.5 %, and never on
fewer than 12. The 16 bins at offsets 2 to 9 are summed as well, neighbours included, because they
show what leaks into the source's own three bins.
"""
