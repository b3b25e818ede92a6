"""The encoder of molecules, and its parts. Each shard has one thread."""
