"""Reading neutral-section markers from the cab."""
