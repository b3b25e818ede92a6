"""Make and change projects: what talks to git and DVC."""
