from domains import between, number, real, sample
from scipy import signal

MODES = ("full", "same", "valid")
SECTIONS = signal.butter(4, 0.3, output="sos")
stable = between(-0.4, 0.4, "3").map(lambda a: a + [2.0, 0.0, 0.0])


def in_every_mode(function, **options):
    return lambda a, b: [function(a, b, mode, **options) for mode in MODES] + [function(b, a, "same", **options)]


SAMPLES = [
    sample(in_every_mode(signal.convolve), number("n"), number("m")),
    sample(in_every_mode(signal.correlate), number("n"), number("m")),
    sample(in_every_mode(signal.convolve, method="fft"), number("n m"), number("4 5")),
    sample(in_every_mode(signal.correlate, method="direct"), number("n m"), number("4 5")),
    sample(in_every_mode(signal.fftconvolve), number("4 5"), number("n m")),
    sample(in_every_mode(signal.fftconvolve, axes=-1), number("k n"), number("1 m")),
    sample(in_every_mode(signal.oaconvolve, axes=[0]), number("n k"), number("m k")),
    sample(in_every_mode(signal.convolve2d, fillvalue=2.0), number("4 5"), number("n m")),
    sample(in_every_mode(signal.convolve2d, boundary="wrap"), number("4 5"), number("n m")),
    sample(in_every_mode(signal.correlate2d, boundary="symm"), number("4 5"), number("n m")),
    sample(in_every_mode(signal.correlate2d), real("n m"), real("4 5")),
    sample(lambda x: (signal.detrend(x), signal.detrend(x, 0, "constant"), signal.hilbert(x, 5, 0)), real("n 6")),
    sample(lambda b, a, x: (signal.lfilter(b, a, x, 0), signal.lfilter(b, 2, x)), number("k"), stable, number("n m")),
    sample(lambda b, a, x, z: signal.lfilter(b, a, x, zi=z), number("2"), stable, number("n m"), number("n 2")),
    sample(lambda x, z: (signal.sosfilt(SECTIONS, x), signal.sosfilt(SECTIONS, x, zi=z)), real("n"), real("2 2")),
    sample(lambda b, a, x: (signal.filtfilt(b, a, x), signal.lfilter_zi(b, a)), real("2"), stable, real("n 12")),
    sample(
        lambda x: [signal.filtfilt([1, 2], [2, 1], x, 0, pad, 3) for pad in ("even", "constant", None)], real("5 n")
    ),
]
