"""Sentences, tables and JSON, made from plain values."""
