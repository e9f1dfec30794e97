__version__ = "1.1.0"

FORMAT_VERSION = 1
"""Of the JSON documents. Keys may be added within a version; none is renamed or taken out."""

FILE_VERSION = 3
"""Of the workbook, JSON and Parquet as input. read/files/upgrade.py brings an earlier version up to this one."""
PARQUET_STAMP = "trainbudget_file_version"
