"""Neural networks: activations, convolution, pooling, normalisation and recurrent cells."""
