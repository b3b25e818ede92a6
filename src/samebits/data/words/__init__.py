"""Text that is read word by word: its tags, its errors, and what might mend them."""
