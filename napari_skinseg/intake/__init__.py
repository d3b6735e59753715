"""Adding files to a study: scan them into one table, correct it, and commit it."""
