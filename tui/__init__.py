"""The app: screens, widgets and styles. No files, processes or network."""
