"""What every device needs to turn nodes into kernel calls: buffers, views of them, the arena, and fusion."""
