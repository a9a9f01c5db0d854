"""Planning and running: rewrite once for a request, bind once for its shapes, replay for each call."""
