"""Derives the constants of the maths functions. It needs mpmath.

python xtask/maths/coefficients.py | rustfmt > crates/cupric-kernel/src/math/coefficients.rs
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import mpmath as mp

Real = Any
Function = Callable[[Real], Real]
POINTS = 120
mp.mp.prec = 400


def rounded(x: Real, bits: int, mode: str = "n") -> Real:
    return mp.fadd(x, 0, prec=bits, rounding=mode)


def fit(f: Function, weight: Function, low: Real, high: Real, terms: int, bits: int) -> list[Real]:
    """A polynomial, lowest power first, that nearly minimises the largest weighted error."""
    nodes = [mp.cospi(mp.mpf(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]
    xs = [low + (mp.mpf(high) - low) * (1 + node) / 2 for node in nodes]
    ys, ws = [f(x) for x in xs], [abs(weight(x)) for x in xs]
    powers = [[x**k for x in xs] for k in range(2 * terms)]
    emphasis = [w * w for w in ws]

    def complete(fixed: list[Real]) -> list[Real]:
        free = range(len(fixed), terms)
        rest = [e * (y - mp.polyval(fixed[::-1], x)) for e, x, y in zip(emphasis, xs, ys)]
        moments = [mp.fdot(emphasis, power) for power in powers]
        normal = mp.matrix([[moments[i + j] for j in free] for i in free])
        return fixed + list(mp.lu_solve(normal, [mp.fdot(rest, powers[i]) for i in free]))

    def errors(polynomial: list[Real]) -> list[Real]:
        return [w * abs(y - mp.polyval(polynomial[::-1], x)) for w, x, y in zip(ws, xs, ys)]

    # Lawson's iteration turns least squares into minimax.
    for _ in range(8):
        emphasis = [e * error for e, error in zip(emphasis, errors(complete([])))]
        total = sum(emphasis)
        emphasis = [e / total for e in emphasis]
    # The later terms make up for the rounding of each earlier one.
    fixed: list[Real] = []
    for k in range(terms):
        fixed.append(rounded(complete(fixed)[k], bits))
    print(f"{terms} terms: {float(max(errors(fixed)) * 2**bits):.3f} ulp", file=sys.stderr)
    return fixed


def tables(bits: int) -> Iterator[tuple[str, str, list[Real]]]:
    single = bits == 24

    def polynomial(
        f: Function, weight: Function, low: Real, high: Real, terms: tuple[int, int]
    ) -> list[Real]:
        return fit(f, weight, low, high, terms[0 if single else 1], bits)

    def odd(f: Function, end: Real, terms: tuple[int, int]) -> list[Real]:
        return polynomial(
            lambda z: (f(z**0.5) / z**0.5 - 1) / z, lambda z: z**1.5 / f(z**0.5), 0, end**2, terms
        )

    def parts(x: Real, count: int = 2) -> list[Real]:
        # Rounded down, so that all are positive: products with a zero or an infinity then agree.
        head = rounded(x, bits, "d")
        return [head] + (parts(x - head, count - 1) if count > 1 else [])

    yield "HALF_PI", "π/2, as a sum", parts(mp.pi / 2, 3)
    yield "LN_2_PARTS", "ln 2, as a sum", parts(mp.ln2)
    yield "LOG2_E_PARTS", "1 / ln 2, as a sum", parts(1 / mp.ln2)
    yield "LOG10_E_PARTS", "1 / ln 10, as a sum", parts(1 / mp.ln10)
    yield "LOG10_2_PARTS", "ln 2 / ln 10, as a sum", parts(mp.ln2 / mp.ln10)
    yield "TWO_THIRDS", "2/3, as a sum", parts(mp.mpf(2) / 3)

    p = polynomial(
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.expm1(x), -0.347, 0.347, (5, 10)
    )
    yield "EXP", "eˣ = 1 + x + x² P(x), for |x| ≤ ln 2 / 2", p
    p = polynomial(lambda x: (2**x - 1) / x, lambda x: x / 2**x, -0.5, 0.5, (6, 11))
    yield "EXP2", "2ˣ = 1 + x P(x), for |x| ≤ 1/2", p
    yield "SINH", "sinh x = x + x³ P(x²), for |x| ≤ 1", odd(mp.sinh, 1, (4, 7))
    yield "TANH", "tanh x = x + x³ P(x²), for |x| ≤ 5/8", odd(mp.tanh, 0.625, (5, 11))

    if single:
        p = fit(lambda x: (mp.log1p(x) - x) / x**2, abs, -0.293, 0.4143, 9, bits)
    else:
        p = [2 * term for term in odd(mp.atanh, 0.1716, (0, 7))]
    yield "LN", "The polynomial of `ln_tail`", p
    p = polynomial(
        lambda z: (2 * mp.atanh(z**0.5) / z**0.5 - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 * (64 if single else 512),
        0,
        0.1716**2,
        (3, 7),
    )
    yield "LN_PAIR", "2 atanh x = 2x + 2x³/3 + x⁵ P(x²), for |x| ≤ 3 - √8", p
    p = polynomial(lambda x: 1 / mp.cbrt(x), mp.cbrt, 0.707, 1.415, (6, 6))
    yield "CBRT", "1/∛x ≈ P(x), for √½ ≤ x ≤ √2", p

    yield "SIN", "sin x = x + x³ P(x²), for |x| ≤ π/4", odd(mp.sin, 0.79, (3, 6))
    p = polynomial(lambda z: (mp.cos(z**0.5) - 1) / z, abs, 0, 0.79**2, (4, 7))
    yield "COS", "cos x = 1 + x² P(x²), for |x| ≤ π/4", p
    yield "ASIN", "asin x = x + x³ P(x²), for |x| ≤ 1/2", odd(mp.asin, 0.5, (5, 12))
    yield "ATAN", "atan x = x + x³ P(x²), for |x| ≤ 1", odd(mp.atan, 1, (8, 20))

    p = polynomial(lambda z: mp.erf(z**0.5) / z**0.5 - 1, lambda z: 1, 0, 1, (7, 12))
    yield "ERF", "erf x = x + x P(x²), for |x| ≤ 1", p
    p = polynomial(
        lambda x: mp.log(mp.erfc(x + 1), 2),
        lambda x: mp.erfc(x + 1),
        0,
        3 if single else 5,
        (6, 18),
    )
    yield "ERF_TAIL", "erf x = 1 - 2^P(x - 1), from 1 to where it rounds to 1", p

    def scaled(t: Real) -> Real:
        x = 3 * (1 + t) / (1 - t)
        return mp.erfc(x) * mp.exp(x * x) * (x + 3)

    p = polynomial(scaled, lambda t: 1 / scaled(t), -0.72, 0.55 if single else 0.81, (9, 22))
    yield "ERFC", "erfc x = exp(-x²) P((x - 3)/(x + 3)) / (x + 3), from 1/2 until it underflows", p


def literal(x: Real, bits: int) -> str:
    texts = (f"{float(x):.{digits}e}" for digits in range(17))
    return next(text for text in texts if rounded(mp.mpf(text), bits) == x).replace("e+00", "")


def main() -> None:
    types = {"f32": (24, 32, 8), "f64": (53, 64, 20)}
    derived = {name: list(tables(bits)) for name, (bits, _, _) in types.items()}
    print("//! Generated by xtask/maths/coefficients.py. Polynomials start at their constant term.")
    print('#![allow(clippy::approx_constant, clippy::excessive_precision, reason = "generated")]\n')
    print("pub trait Coefficients: Sized + 'static {")
    for table, meaning, _ in derived["f32"]:
        print(f"/// {meaning}.\nconst {table}: &[Self];")
    print("}")
    for name, (bits, width, words) in types.items():
        print(f"\nimpl Coefficients for {name} {{")
        for table, _, values in derived[name]:
            print(f"const {table}: &[Self] = &[{', '.join(literal(x, bits) for x in values)}];")
        print("}\n\n/// The bits of 2/π, after a word of zeros.")
        with mp.workprec(2000):
            digits = [int(2 / mp.pi * 2 ** (width * i)) % 2**width for i in range(words)]
        listed = ", ".join(f"{word:#x}" for word in digits)
        print(f"pub(super) static TWO_OVER_PI_{width}: [u{width}; {words}] = [{listed}];")


if __name__ == "__main__":
    main()
