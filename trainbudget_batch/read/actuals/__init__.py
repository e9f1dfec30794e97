"""Reads what was paid: tables of invoices, and a cloud's bill."""
