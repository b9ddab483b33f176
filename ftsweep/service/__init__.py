"""What a user can do. The app, the commands and the Python API all call this."""
