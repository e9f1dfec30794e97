"""A diff in words, which text, Markdown, the report and the workbook share."""
