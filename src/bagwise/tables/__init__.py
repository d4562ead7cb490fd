"""Reading users' files; column types and category levels."""
