"""From users' files to arrays. Nothing here loads torch."""
