"""How trials stand and compare: status, ranking, failures and timelines."""
