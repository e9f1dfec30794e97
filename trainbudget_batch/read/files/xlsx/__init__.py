"""Reads workbooks from their XML, since the libraries lose errors, unsaved formulas or number formats."""
