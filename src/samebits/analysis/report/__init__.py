"""out/report.html: one page that needs no script, no network and no other file."""
