"""Spectra, speed, lines, phasors and levels: typed, named and made once."""
