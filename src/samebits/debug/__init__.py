"""`samebits debug`: replay steps of a run, and look inside the network as they pass."""
