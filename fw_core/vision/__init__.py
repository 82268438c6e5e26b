"""Looking at pictures: a shot's faults, and questions put to a vision model."""
