"""For whom the model works worse."""
