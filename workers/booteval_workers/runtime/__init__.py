"""What every process of the service needs: settings, the log, and child processes."""
