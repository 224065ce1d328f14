"""Problems made from a user's own functions."""
