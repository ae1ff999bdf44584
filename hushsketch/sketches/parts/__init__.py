"""The parts that sketch types are built from. `hushsketch.sketches` exports four of them."""
