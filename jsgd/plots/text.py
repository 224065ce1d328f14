"""Text for figures. Symbols become mathtext, which has them whatever the font."""

import re
import textwrap
import unicodedata

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεηθκλμνξπρστφωΔΣΦ"
}
_SYMBOLS = {
    letter: "\\" + (name.capitalize() if letter.isupper() else name)
    for letter, name in _GREEK.items()
}
_SYMBOLS |= {
    "×": r"\times", "·": r"\cdot", "−": "-", "±": r"\pm", "≤": r"\leq", "≥": r"\geq",
    "‖": r"\Vert", "∇": r"\nabla", "√": r"\sqrt{\ }", "∝": r"\propto", "∞": r"\infty",
    "≈": r"\approx", "→": r"\to", "½": r"\frac{1}{2}",
    "<": "<", ">": ">", "|": "|", "_": r"\_", "{": r"\{", "}": r"\}",
}  # fmt: skip
_SCRIPTS = {"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵗᵏᵀ", "_": "₀₁₂₃₄₅₆₇₈₉ₜₖᵢₘₐₓ"}
_ANY_SYMBOL = re.compile(
    "|".join(["√[0-9A-Za-z]+", *(f"[{s}]+" for s in _SCRIPTS.values()), *map(re.escape, _SYMBOLS)])
)
_MATH = re.compile(r"((?<!\\)\$.*?(?<!\\)\$)")


def _as_math(match: re.Match[str]) -> str:
    if match[0][0] == "√" and match[0][1:]:
        return rf"$\sqrt{{{match[0][1:]}}}$"
    for mark, characters in _SCRIPTS.items():
        if match[0][0] in characters:
            return f"${mark}{{{unicodedata.normalize('NFKC', match[0]).replace('−', '-')}}}$"
    return f"${_SYMBOLS[match[0]]}$"


def typeset(text: str) -> str:
    """What is already between dollar signs stays as it is."""
    parts = _MATH.split(text.replace("–", "-"))
    parts[::2] = [_ANY_SYMBOL.sub(_as_math, part) for part in parts[::2]]
    return "".join(parts)


def as_text(label: object, width: int = 1000) -> str:
    """Keeps Matplotlib from reading a user's text as mathtext, or hiding it for an underscore."""
    wrapped = "\n".join(textwrap.fill(line, width) for line in str(label).splitlines())
    escapes = {ord("$"): r"\$", ord("\\"): r"$\backslash$"}
    return typeset(wrapped.translate(escapes))
