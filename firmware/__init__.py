"""The streaming core in Amaranth. Each block has its bit-exact model beside it."""
