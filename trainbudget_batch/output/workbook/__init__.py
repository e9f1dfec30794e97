"""Workbooks. openpyxl makes the styles and charts; the cells are written as XML, each formula with its value."""
