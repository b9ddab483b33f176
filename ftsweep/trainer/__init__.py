"""The bundled fine-tuning script, and the only place that imports torch."""
