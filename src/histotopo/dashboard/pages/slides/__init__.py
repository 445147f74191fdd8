"""The parts of the Slides page."""
