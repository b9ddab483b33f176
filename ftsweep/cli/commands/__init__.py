"""One module for each subcommand, whose `command` is imported only when it is used."""
