"""Calls that a user's learner may make. Each is a function of a vector and a key."""

import jax
import jax.numpy as jnp
import optax
from jax import lax, nn, random
from jax.scipy import linalg, optimize, special, stats


def each(module, names, *args):
    return [getattr(module, name)(*args) for name in names.split()]


def arrays(x, key):
    whole = x.astype(int)
    return (
        each(jnp, "sort argsort median cumsum var nanmean sinc frexp round argmax", x),
        each(jnp, "searchsorted digitize isin logaddexp convolve polyval hypot outer", x, x),
        (jnp.interp(x, x, x), jnp.histogram(x, 3), jnp.bincount(whole, length=3), jnp.unique(x, size=2)),
        (jnp.nonzero(x, size=2), jnp.ldexp(x, 2), jnp.einsum("i,j->ij", x, x), jnp.fft.fft(x), jnp.empty(2)),
        (lax.top_k(x, 2), x.at[whole].mul(2), jax.ops.segment_sum(x, whole, 2), jax.device_put(x)),
    )


def matrices(x, key):
    square = jnp.outer(x, x)
    return (
        each(jnp.linalg, "inv cholesky eigh svd qr slogdet pinv norm", square),
        each(jnp.linalg, "solve lstsq", square, x),
        linalg.cho_solve(linalg.cho_factor(square), x),
    )


def functions(x, key):
    return (
        each(nn, "relu softmax log_softmax softplus sigmoid gelu elu logsumexp standardize", x),
        each(special, "gammaln digamma erfinv ndtr ndtri log_ndtr logit entr", x),
        each(special, "xlogy betaln rel_entr gammainc", x, x),
        (special.betainc(x, x, x), stats.norm.cdf(x), stats.beta.logpdf(x, 1, 2)),
        optimize.minimize(lambda x: x @ x, x, method="BFGS").x,
    )


def samplers(x, key):
    return (
        each(random, "normal uniform gumbel exponential bernoulli split clone", key),
        each(random, "gamma dirichlet categorical permutation choice poisson t", key, x),
        each(random, "beta binomial truncated_normal", key, x, x),
        (random.randint(key, (), 0, 3), random.multivariate_normal(key, x, jnp.diag(x))),
        (random.normal(random.key(1, impl="rbg")), random.normal(random.PRNGKey(1))),
    )


def training(x, key):
    def loss(x):
        layer = jax.checkpoint(nn.softplus, policy=jax.checkpoint_policies.dots_saveable)
        return optax.softmax_cross_entropy(layer(x), x) + optax.huber_loss(nn.relu(x)).sum()

    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(optax.cosine_decay_schedule(1.0, 3)))
    return optimizer.update(jax.grad(loss)(x), optimizer.init(x), x)[0], jax.hessian(loss)(x)


def control(x, key):
    return (
        lax.scan(lambda total, one: (total + one, total), 0.0, x),
        lax.associative_scan(jnp.add, x),
        lax.switch(x[0].astype(int), [jnp.sin, jnp.cos], x),
        lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos),
        jax.vmap(lambda one: lax.psum(one, "arms"), axis_name="arms")(x),
    )


def traces(engine):
    calls = arrays, matrices, functions, samplers, training, control
    return {call.__name__: engine.trace(call, jnp.ones(4), random.key(0)) for call in calls}
