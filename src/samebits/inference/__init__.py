"""The saved model: its files, and predictions from it. Nothing here needs DVC or a network."""
