"""What finished runs say: comparisons, and the documents that show them. No torch."""
