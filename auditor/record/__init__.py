"""The typed record of an audit: all that its documents, diffs and exports are made from."""
