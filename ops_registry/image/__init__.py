"""Images: resizing, cropping, colour spaces and boxes."""
