"""The one training loop, and the machinery it runs on. It knows no encoder or task by name."""
