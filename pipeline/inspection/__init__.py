"""Say what a build's exports hold, and which settings would read them."""
