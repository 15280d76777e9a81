"""A grid of modules laid over an image. The decoder reads through it, and the tracker follows with it."""
