"""Renders results: terminal, workbook, report, tables and JSON. No formula of the model lives here."""
