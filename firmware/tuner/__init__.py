"""The optional down-converter in front of the core.

An oscillator moves the centre to 0 Hz. A fifth-order CIC decimates by half the factor, and a FIR of
64 taps by two more. The FIR gives I, Q, -I, -Q in turn, which is a real signal with the centre at a
quarter of its rate. So all that follows sees only another ADC, of 16 bits.
"""
