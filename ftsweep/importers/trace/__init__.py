"""`import --trace`: restricted bash works out a script's commands, which become axes."""
