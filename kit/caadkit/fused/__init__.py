"""A frozen network's convolutions, rearranged for speed. `caadkit.fastpath` decides when.

`graph` rewrites the network, `convolution` is the layer that it puts in, and `kernels` and
`winograd` do that layer's arithmetic. `replay` records a whole pass on a GPU.
"""
