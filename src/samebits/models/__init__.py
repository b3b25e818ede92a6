"""Encoders turn examples into vectors. A new one is one module and one entry in `encoders`."""
