"""Sentences, plots and pages."""
