"""Reports: each is one HTML file that opens offline."""
