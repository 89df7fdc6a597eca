"""What is fitted on tuning rows."""
