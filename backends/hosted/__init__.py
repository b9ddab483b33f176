"""What the adapters of hosted services share."""
