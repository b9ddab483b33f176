"""The Results screen, and the panes and plots that other screens share."""
