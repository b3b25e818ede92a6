"""Molecules: their files, their bonds, and the geometry that an encoder is given."""
