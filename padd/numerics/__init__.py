"""A diagram as arithmetic: its values, averages, slopes and extremes."""
