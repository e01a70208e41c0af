"""Load runs: the same write is sent direct and through a NIL gate, at fixed rates."""
