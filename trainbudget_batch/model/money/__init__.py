"""Prices, billing, pools and budgets."""
