"""Lets docstrings stay plain text: turns them into Markdown when the reference is built."""

import re
import textwrap

import griffe

OUTLINE = re.compile(r"^(Setting|Hypotheses|Method|Guarantee|Tightness|Source): ", re.MULTILINE)


class PlainText(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **ignored: object) -> None:
        if obj.docstring is None:
            return
        prose, prompt, example = obj.docstring.value.partition("\n>>> ")
        parts = re.split(r"(`[^`]*`)", prose)
        parts[::2] = [re.sub(r"(?<=\S)\*|\[(?![^\]]*\]\()", r"\\\g<0>", p) for p in parts[::2]]
        text = OUTLINE.sub(r"- **\1:** ", "".join(parts))
        if prompt:
            text += "\nExamples:" + textwrap.indent(prompt + example, "    ")
        obj.docstring.value = text
