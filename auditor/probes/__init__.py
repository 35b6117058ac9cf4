"""Tools that several sections share: encoded features, a quick reference model, and changed tables."""
