"""Users' guards, each reached as its real host would reach it."""
