"""Real servers and a real crawler process, for the tests."""
