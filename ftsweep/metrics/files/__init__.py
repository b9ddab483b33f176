"""The files that trainers and evaluators write for machines: finding and reading them."""
