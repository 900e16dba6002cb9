"""Fourier transforms, their windows, and mel filters."""

import numpy as np

from differential.draw import FLOATS, code_of, draws, ints


@draws("DFT", cases=12)
def dft(d):
    x = d.tensor([*d.shape(2, 3, 1, 6), d.randint(1, 2)])
    axis = d.maybe(d.signed(d.randrange(x.ndim - 1), x.ndim))
    inverse, onesided = d.flag(), d.option(0, 1)
    d.static_only = bool(inverse and onesided)
    return d.node(x, dft_length=ints(d.option(1, 3, 4, 8)), axis=axis, inverse=inverse, onesided=onesided)


@draws("STFT", cases=10)
def stft(d):
    length = d.size(1, 8)
    x = d.tensor([d.size(1, 2), length + d.randint(0, 9), *d.choice([[1], [1], [2], []])])
    window = d.maybe(d.tensor([length], x.dtype), 0.5)
    d.erratic = x.shape[2:] == (2,)
    given = length if window is None or d.chance(0.5) else None
    return d.node(x, None, window, frame_step=d.size(1, 4), frame_length=given, onesided=d.flag())


@draws("BlackmanWindow HammingWindow HannWindow", cases=3)
def cosine_window(d):
    dtype = d.maybe(code_of(d.dtype("T2", [*FLOATS, "int32"])))
    return d.node(size=d.dtype().type(d.size(0, 9)), periodic=d.flag(), output_datatype=dtype)


@draws("MelWeightMatrix", cases=6)
def mel_weight_matrix(d):
    rate = d.choice([8000, 16000])
    sizes = {"num_mel_bins": d.size(1, 8), "dft_length": d.choice([7, 16, 31, 64]), "sample_rate": rate}
    edges = {"lower_edge_hertz": np.float32(d.choice([0, 125, 500])), "upper_edge_hertz": np.float32(rate / 2 - 200)}
    return d.node(**sizes, **edges, output_datatype=d.maybe(code_of(d.dtype("T3"))))
