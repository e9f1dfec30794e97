"""The JSON documents. docs/library.md lists their keys."""
