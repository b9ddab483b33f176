"""Telling the user about a sweep: what a notice says, and how it is delivered."""
