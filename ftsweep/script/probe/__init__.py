"""The probe: what runs in the job's own Python, to catch the script's parser and question it.

That Python may be as old as 3.8 and has no ftsweep. So this folder is copied to where it runs, uses
only the standard library, and imports its own modules relatively.
"""
