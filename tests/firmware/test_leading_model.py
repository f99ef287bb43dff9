import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tridoa.firmware.hdl.leading_model import model_bit_length, model_short_bit_length


@given(st.integers(0, 63), st.integers(0, 2**63 - 1))
def test_a_length_is_exact_where_a_float_would_round_up(bits, pattern):
    for value in (2**bits - 1, 2**bits // 2, pattern % 2**bits):
        assert model_bit_length(value) == value.bit_length()
        if bits < 32:
            assert model_short_bit_length(np.int32(value)) == value.bit_length()
