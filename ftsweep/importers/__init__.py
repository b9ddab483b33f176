"""Other tools' files and command lines, turned into presets."""
