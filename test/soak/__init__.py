"""Mixed clients on a real server, for a long time, while faults strike at random."""
