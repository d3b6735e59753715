"""One case's mask as a document: commands, undo and each pixel's origin."""
