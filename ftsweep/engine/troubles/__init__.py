"""What keeps jobs safe on a shared home: other clusters, silent hosts and a full disk."""
