"""What each kind of model makes of a recording."""
