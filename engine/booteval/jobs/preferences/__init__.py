"""Jobs that rate models from votes on pairs of them."""
