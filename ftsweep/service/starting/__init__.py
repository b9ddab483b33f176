"""Where a sweep starts from: a named preset, a script, another tool's file or the demo."""
