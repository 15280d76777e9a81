"""Takes events to a plant's systems, and triggers from them."""
