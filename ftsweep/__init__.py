"""Fine-tuning sweeps from one terminal screen."""
