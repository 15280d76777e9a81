"""ECC200 itself: sizes, placement, Reed-Solomon and the message. Knows no images."""
