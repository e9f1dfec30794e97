"""Chooses, fits and documents the MFU forecast."""
