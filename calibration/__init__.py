"""How often tracekit's tests and intervals are right, in simulation. `make calibrate` writes the page."""
