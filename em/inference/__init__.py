"""What kind of point a fit is, and how sure it is."""
