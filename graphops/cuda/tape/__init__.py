"""The GPU's tapes: writing a trace of launches, encoding it, and flushing the queue that the walker puts it on."""
