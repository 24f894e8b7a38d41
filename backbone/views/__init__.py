"""The only code that packs arrays for a network."""

# Stored in every checkpoint. Raise it whenever a view changes its meaning.
VIEW_VERSION = 2
