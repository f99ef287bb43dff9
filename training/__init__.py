"""Synthetic skies, and the float and quantisation-aware networks trained on them."""
