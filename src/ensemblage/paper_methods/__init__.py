"""The methods that the two papers compare with their own. They take no new data types."""
