"""The bundled presets and the demo's data."""
