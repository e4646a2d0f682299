"""report.html, and the folder that can be published."""
