"""Reading and writing video, sound and pictures, and finding cuts."""
