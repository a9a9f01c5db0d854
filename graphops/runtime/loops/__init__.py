"""The ways to run a loop or a branch: as jumps on a tape, unrolled, or from Python."""
