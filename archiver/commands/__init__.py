"""What each command does, a file for each. Most choose actions and hand them to the runner."""
