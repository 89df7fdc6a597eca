"""What is learned from the tuning rows. A model gives quantiles, and knows nothing of ranks."""
