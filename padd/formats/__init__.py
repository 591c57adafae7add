"""Diagrams to and from tables, text, files, pictures and other libraries."""
