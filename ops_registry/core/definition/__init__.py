"""How an op declares its signature: input ports, attrs and output ports."""
