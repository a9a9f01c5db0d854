"""The node that stands for a fused group of ops, and the fusion IR that describes its work."""
