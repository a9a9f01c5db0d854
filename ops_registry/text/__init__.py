"""Strings: formatting, splitting, regular expressions and parsing."""
