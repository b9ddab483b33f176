"""From one combination's values to a trial: its command, config, id and name."""
