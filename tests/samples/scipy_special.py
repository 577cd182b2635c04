from domains import between, number, positive, real, sample
from scipy import special as sp

unit = between(0.1, 0.9)
softplus = getattr(sp, "softplus", sp.log_expit)

SAMPLES = [
    sample(lambda a: (sp.logsumexp(a), sp.softmax(a), sp.log_softmax(a)), real()),
    sample(lambda a: (sp.logsumexp(a, 0), sp.logsumexp(a, (0, -1), keepdims=True)), number("n m k")),
    sample(lambda a: (sp.logsumexp(a, 1), sp.logsumexp([a[0, 0], 1.0])), real("n 300")),
    sample(lambda a, b: (sp.logsumexp(a, b=b), sp.logsumexp(a, b=2.0)), real(), positive()),
    sample(lambda a, b: sp.logsumexp(a, -1, b, return_sign=True), number("n m"), number("m"), single=False),
    sample(lambda a: (sp.softmax(a, -1), sp.softmax(a, (0, 1)), sp.log_softmax(a, axis=0)), number("n m k")),
    sample(lambda x, p: (sp.expit(x), sp.log_expit(x), softplus(x), sp.logit(p)), real(), unit),
    sample(lambda x, y: (sp.xlogy(x, y), sp.xlog1py(x, y)), number(), positive()),
    sample(lambda x, y: (sp.entr(x), sp.rel_entr(x, y), sp.kl_div(x, y)), positive(), positive()),
    sample(lambda delta, r: (sp.huber(delta, r), sp.pseudo_huber(delta, r)), positive(), real()),
    sample(lambda z: (sp.erf(z), sp.erfc(z), sp.erfi(z), sp.erfcx(z), sp.dawsn(z), sp.wofz(z)), number()),
    sample(lambda x: (sp.ndtr(x), sp.log_ndtr(x), 1e4 * sp.erfcx(x + 40), 1e4 * sp.dawsn(x - 40)), real()),
    sample(lambda p: (sp.erfinv(p), sp.erfcinv(p), sp.ndtri(p), sp.ndtri_exp(-p)), unit),
    sample(lambda x, s, g: (sp.voigt_profile(x, s, g), sp.owens_t(x, s)), real(), positive(), positive()),
    sample(lambda z: (sp.gamma(z + 3), sp.loggamma(z + 3), sp.rgamma(z), sp.psi(z / 5 - 1.5)), number()),
    sample(lambda x: (sp.gammaln(x), sp.polygamma(1, x), sp.zeta(2.5, x), sp.multigammaln(x + 1, 3)), positive()),
    sample(lambda x: sp.factorial(x), positive()),
    sample(lambda a, b: (sp.beta(a, b), sp.betaln(a, b), sp.poch(a, b), sp.binom(a, b)), positive(), positive()),
    sample(lambda n, k: (sp.comb(n + 2, k), sp.comb(n + 1, k, repetition=True), sp.perm(n + 2, k)), *[positive()] * 2),
    sample(lambda a, x: (sp.gammainc(a, x), sp.gammaincc(a, x)), positive(), between(0.1, 9.0)),
    sample(lambda a, p: (sp.gammaincinv(a, p), sp.gammainccinv(a, p)), positive(), unit),
    sample(lambda a, b, x: (sp.betainc(a, b, x), sp.betaincc(a, b, x)), positive(), positive(), unit),
    sample(lambda a, b, p: (sp.betaincinv(a, b, p), sp.betainccinv(a, b, p)), positive(), positive(), unit),
]
