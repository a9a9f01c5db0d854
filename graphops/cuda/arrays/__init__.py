"""Arrays in a GPU's memory, and their exchange with other libraries."""
