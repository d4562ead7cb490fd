"""The one ensemble: bags, members, voting, estimators and storage."""
