"""What the sections' analyses and checks share."""
