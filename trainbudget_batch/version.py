__version__ = "1.1.0"

FORMAT_VERSION = 1
"""Of the JSON documents. Keys may be added within a version; none is renamed or taken out."""
