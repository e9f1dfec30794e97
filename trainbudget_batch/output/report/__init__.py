"""HTML reports: one file each, that works offline."""
