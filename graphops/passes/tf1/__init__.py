"""Raising TensorFlow 1's Switch and Merge control flow to If, Case and While."""
