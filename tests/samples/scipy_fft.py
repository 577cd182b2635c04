from domains import number, real, sample
from scipy import fft


def real_transforms(one_axis, all_axes):
    def transforms(x):
        return (
            [one_axis(x, kind, norm=norm) for kind in (1, 2, 3, 4) for norm in (None, "ortho")],
            [one_axis(x.real, kind, 3, 0, "forward", orthogonalize=kind == 2) for kind in (2, 3)],
            (all_axes(x), all_axes(x.real, 1, (5,), norm="ortho", orthogonalize=False)),
        )

    return sample(transforms, number("N M"))


SAMPLES = [
    sample(lambda x: (fft.fft(x), fft.ifft(x, 3, 0, "ortho"), fft.irfft(x), fft.hfft(x, 5, workers=1)), number("n M")),
    sample(lambda x: (fft.rfft(x), fft.ihfft(x, axis=0), fft.fftshift(x), fft.ifftshift(x, 1)), real("n m")),
    sample(lambda x: (fft.fft2(x), fft.ifft2(x, (2, -1)), fft.fftn(x, [3]), fft.ifftn(x, axes=0)), number("k n m")),
    sample(lambda x: (fft.irfft2(x), fft.irfftn(x, (3, 5)), fft.hfft2(x), fft.hfftn(x, norm="forward")), number("n M")),
    sample(lambda x: (fft.rfft2(x), fft.rfftn(x), fft.ihfft2(x, norm="ortho"), fft.ihfftn(x)), real("k n m")),
    real_transforms(fft.dct, fft.dctn),
    real_transforms(fft.idct, fft.idctn),
    real_transforms(fft.dst, fft.dstn),
    real_transforms(fft.idst, fft.idstn),
]
