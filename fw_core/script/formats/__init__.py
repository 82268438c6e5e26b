"""Reading each kind of script into a plan."""
