"""Qt views: they show state and pass on what the user did."""
