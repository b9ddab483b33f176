"""The background process, a dispatcher or a watcher job, that ticks with nobody logged in."""
