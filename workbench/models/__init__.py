"""Language models: finding, converting and running them."""
