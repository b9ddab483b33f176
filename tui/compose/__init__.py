"""The screens that build a sweep: the preset list, Compose and Review."""
