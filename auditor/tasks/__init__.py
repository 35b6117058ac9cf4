"""All that differs by task. Nothing is imported here, so that documents can read `traits` without pandas."""
