"""The Sweeps screen, on which the app opens."""
