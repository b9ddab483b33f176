"""The steps of a tick: sending, polling, policies, notices, and seeing to the next tick."""
