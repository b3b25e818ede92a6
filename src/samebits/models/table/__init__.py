"""The encoder of tables, and its parts. Each shard has one thread, so any of torch's kernels do."""
