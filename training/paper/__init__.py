"""The network of the paper that this project starts from, kept as a rival.

Where the paper leaves something open, the choice is the one that helps its network:

- It speaks of nine layers but lists five hidden widths. The widths are as listed, all with ReLU.
- The 16,384 inputs are eight spectra of 2,048 bins: three complex cross-spectra and two powers, so
  that the wave's phase drops out. Each bin is weighted by its power, and the total is scaled to 1.
- Waves are right-handed, with axial ratios from 0.2 to 1, at whole degrees of the upper hemisphere.
- Outputs run from 0 to 1, and are trained on the mean absolute error with Adam, in batches of 256.
  The loss that is reported is the mean squared error of standardised outputs.
- Every bin starts with the same weights, so what is learnt at one frequency holds at the others.
- For skewed antennas it is lent the true correction, and its answers for M frames are averaged.
"""
