"""Files for viewers and editors."""
