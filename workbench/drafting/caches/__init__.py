"""Static and dynamic cache files: building, checking, converting and merging them."""
