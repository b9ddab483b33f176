"""The three ways of running jobs: a local queue, a scheduler and a hosted service."""
