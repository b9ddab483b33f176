"""From a preset to its recipe, and from a recipe to its trials."""
