from domains import between, integers, number, positive, real, sample
from scipy import special as sp
from tangentish_rules.scipy.special_error import log_ndtr_slope

unit = between(0.1, 0.9)
softplus = getattr(sp, "softplus", sp.log_expit)

BESSELS = (sp.jv, sp.yv, sp.iv, sp.kv, sp.jve, sp.yve, sp.ive, sp.kve, sp.hankel1, sp.hankel2, sp.hankel1e, sp.hankel2e)
BESSEL_SLOPES = (sp.jvp, sp.yvp, sp.ivp, sp.kvp, sp.h1vp, sp.h2vp)
SPHERICAL = (sp.spherical_jn, sp.spherical_yn, sp.spherical_in, sp.spherical_kn)
POLYNOMIALS = (
    *(sp.eval_chebyt, sp.eval_chebyu, sp.eval_chebyc, sp.eval_chebys, sp.eval_sh_chebyt, sp.eval_sh_chebyu),
    *(sp.eval_legendre, sp.eval_sh_legendre, sp.eval_laguerre, sp.eval_hermite, sp.eval_hermitenorm),
)
right_half = number().map(lambda z: z + 3.0)


def each(functions, *leading):
    """A sample's function that applies several to the same arguments."""
    return lambda *args: [function(*leading, *args) for function in functions]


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
    sample(lambda x: (log_ndtr_slope(x), log_ndtr_slope(x - 60)), real()),
    sample(lambda x: sp.factorial(x), positive()),
    sample(lambda a, b: (sp.beta(a, b), sp.betaln(a, b), sp.poch(a, b), sp.binom(a, b)), positive(), positive()),
    sample(lambda n, k: (sp.comb(n + 2, k), sp.comb(n + 1, k, repetition=True), sp.perm(n + 2, k)), *[positive()] * 2),
    sample(lambda a, x: (sp.gammainc(a, x), sp.gammaincc(a, x)), positive(), between(0.1, 9.0)),
    sample(lambda a, p: (sp.gammaincinv(a, p), sp.gammainccinv(a, p)), positive(), unit),
    sample(lambda a, b, x: (sp.betainc(a, b, x), sp.betaincc(a, b, x)), positive(), positive(), unit),
    sample(lambda a, b, p: (sp.betaincinv(a, b, p), sp.betainccinv(a, b, p)), positive(), positive(), unit),
    sample(each((sp.j0, sp.j1, sp.i0, sp.i1, sp.i0e, sp.i1e, sp.exprel, sp.cbrt, sp.cosm1, sp.exp2, sp.exp10)), real()),
    sample(each((sp.y0, sp.y1, sp.k0, sp.k1, sp.k0e, sp.k1e, sp.sindg, sp.cosdg, sp.tandg, sp.cotdg)), positive()),
    sample(each(BESSELS + BESSEL_SLOPES, 1.5), right_half),
    sample(each((sp.yn, sp.kn, sp.expn, sp.struve, sp.modstruve, *SPHERICAL)), integers(0, 3), between(1.0, 3.0)),
    sample(each((sp.airy, sp.sici, sp.shichi, sp.exp1, sp.expi, sp.spence, sp.lambertw, sp.wrightomega)), right_half),
    sample(each((sp.fresnel, sp.expm1)), real()),
    sample(each((sp.ellipk, sp.ellipe, sp.ellipkm1, sp.log1p)), unit),
    sample(lambda u, m: (sp.ellipkinc(2 * u, m), sp.ellipeinc(2 * u, m), sp.ellipj(u, 0.3)), real(), unit),
    sample(each((sp.elliprf, sp.elliprd, sp.radian, sp.gdtr, sp.gdtrc, sp.fdtr, sp.fdtrc)), *[positive()] * 3),
    sample(each(POLYNOMIALS), integers(0, 5), between(-1.0, 1.0)),
    sample(each((sp.eval_chebyt, sp.eval_chebyu, sp.eval_legendre)), integers(-4, 1), unit),
    sample(each((sp.eval_gegenbauer, sp.eval_genlaguerre, sp.hyp1f1, sp.hyperu), 3, 1.5), positive(), single=False),
    sample(each((sp.eval_jacobi, sp.eval_sh_jacobi, sp.hyp2f1), 3, 1.5, 1.2), between(0.1, 0.6)),
    sample(lambda x: (sp.hyp0f1(1.5, x), sp.assoc_laguerre(x, 2), sp.pdtr(2, x), sp.pdtrc(0.5, x)), positive()),
    sample(each((sp.boxcox, sp.boxcox1p, sp.inv_boxcox, sp.inv_boxcox1p, sp.powm1)), unit, between(-0.5, 0.5)),
    sample(each((sp.chdtr, sp.chdtrc, sp.chdtri, sp.stdtrit)), between(2.0, 5.0), unit),
    sample(lambda df, t: sp.stdtr(df, t), positive(), real()),
]
