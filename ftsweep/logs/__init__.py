"""Reading a job's log, cleaning it for the screen, and finding why the job failed."""
