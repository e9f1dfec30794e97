"""Renders results: terminal, workbook, report, tables and JSON. Calculates nothing."""
