"""An allocation in words and tables, which the terminal, the report and the workbook share."""
