"""Distil any teacher with no gold, and compare agreement and speed. docs/distill.md gives the method."""

import time
from pathlib import Path
from typing import Annotated

import torch
import typer
from spacy.language import Language

import spacy_ner_grammar
from spacy_ner_grammar.annotation.teachers import load_teacher
from spacy_ner_grammar.cli.from_options import parse_overrides
from spacy_ner_grammar.distillation.silver import HELD_OUT, read_texts
from spacy_ner_grammar.formats.passages import split_words

app = typer.Typer(add_completion=False)


def words_a_second(nlp: Language, texts: list[str]) -> float:
    """On one thread, in CPU time, over texts that the pipeline has not seen."""
    nlp("A first text.")
    started = time.process_time()
    for _ in nlp.pipe(texts, batch_size=128):
        pass
    return sum(len(split_words(text)) for text in texts) / (time.process_time() - started)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def main(
    ctx: typer.Context,
    teacher: str,
    texts: Path,
    lang: Annotated[str, typer.Option()],
    output: Path = Path("training/any-teacher"),
    base: str | None = None,
    max_words: int = 1_000_000,
    exported: Annotated[Path | None, typer.Option(help="The student, exported, to time as well.")] = None,
) -> None:
    """Further options override the student's config. A second run repeats only the timing."""
    result = spacy_ner_grammar.distill(
        teacher,
        texts,
        output=output,
        lang=lang,
        base=base,
        max_words=max_words,
        overrides=parse_overrides(list(ctx.args)),
        resume=True,
        overwrite=True,
    )
    torch.set_num_threads(1)
    held_out = list(read_texts(output / HELD_OUT))
    models = {"Teacher": teacher, "Student": result.path, "Exported student": exported}
    rates = {name: words_a_second(load_teacher(m, lang=lang), held_out) for name, m in models.items() if m}
    print(f"\nAgreement on {len(held_out):,} held-out passages: F1 {100 * result.agreement:.1f}\n")
    print("| Model | Words a second | Against the teacher |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / rates['Teacher']:.1f}× |")


if __name__ == "__main__":
    app()
