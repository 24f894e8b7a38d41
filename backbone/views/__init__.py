"""The only code that packs arrays for a network."""
