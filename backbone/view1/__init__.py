"""The first version of the vibration view."""
