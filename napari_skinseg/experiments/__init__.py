"""What is done with a study and a method: retrain, predict, cross-validate, tune, report."""
