import numpy as np
from domains import number, positive, real, sample
from numpy import fft
from tangentish_rules.numpy.fourier import crop_or_extend, scale_mirrored


def one_axis(transform, a):
    return (
        transform(a),
        transform(a, 5, 0, "ortho"),
        transform(a, n=2, norm="forward"),
        transform(a, 8, -2, "backward"),
        transform(a, 1),
    )


def several_axes(transform, a):
    return (
        transform(a),
        transform(a, axes=(2, 0), norm="ortho"),
        transform(a, (2, 5), (-1, 1), "forward"),
        transform(a, [-1, 6], [0, 2]),
    )


SAMPLES = [
    sample(lambda a: (one_axis(fft.fft, a), one_axis(fft.ifft, a)), number("n m")),
    sample(lambda a: (one_axis(fft.rfft, a), one_axis(fft.ihfft, a)), real("n m")),
    sample(lambda a: (one_axis(fft.irfft, a), one_axis(fft.hfft, a)), number("n M")),
    sample(lambda a: (several_axes(fft.fftn, a), several_axes(fft.fft2, a)), number("n m k")),
    sample(lambda a: (several_axes(fft.ifftn, a), several_axes(fft.ifft2, a)), number("n m k")),
    sample(lambda a: (several_axes(fft.rfftn, a), several_axes(fft.rfft2, a)), real("n m k")),
    sample(lambda a: (several_axes(fft.irfftn, a), several_axes(fft.irfft2, a)), number("N m K")),
    sample(lambda a: (fft.fft([a, 2 * a]), fft.fft(a, out=np.zeros(3, complex))), number("3"), single=False),
    sample(lambda a: (fft.fftshift(a), fft.fftshift(a, 0), fft.ifftshift(a), fft.ifftshift(a, (1,))), number("n m")),
    sample(lambda step: (fft.fftfreq(5, step), fft.rfftfreq(4, d=step)), positive("")),
    sample(lambda a: (crop_or_extend(a, (2, 3)), scale_mirrored(a, 2.0, 5, -1)), number("n m")),
]
