"""Signal processing: Fourier transforms and audio."""
