"""Where the model goes wrong."""
