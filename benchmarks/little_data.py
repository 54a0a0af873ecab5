"""What a little new gold does, with `train --from` and `train --names`. docs/training.md gives the method."""

import random
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ner_grammar import add_names, evaluate, train
from spacy_ner_grammar.cli.from_options import parse_overrides
from spacy_ner_grammar.formats import read_docs

app = typer.Typer(add_completion=False)
WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
Corpus = Annotated[Path, typer.Argument(help="A folder with train.spacy, dev.spacy and test.spacy.")]


def sentences_of(path: Path, lang: str) -> list[Doc]:
    return read_docs(path, spacy.blank(lang), sentences=True)[0]


def f1(model: Path | Language, gold: Path | list[Doc], **options: Any) -> float:
    return 100 * evaluate(model, gold, **options).figures["overall"]["f1"]


def with_numbers(sentences: list[Doc]) -> list[Doc]:
    """The sentences that have a number in digits, with those as their only entities."""
    chosen = [doc.copy() for doc in sentences if any(token.is_digit for token in doc)]
    for doc in chosen:
        spans = [doc.char_span(t.idx, t.idx + len(t), "NUMBER") for t in doc if t.is_digit and not t.ent_type]
        doc.set_ents(spans, default="outside")
        doc.spans["sc"] = spans
    return chosen


@app.command(context_settings=WITH_OVERRIDES)
def fine_tune(ctx: typer.Context, model: Path, corpus: Corpus, n_sentences: int = 40) -> None:
    """F1 on test, after fine-tuning on a few dev sentences, and on a new label alone."""
    nlp = spacy.load(model)
    labels = ",".join(nlp.pipeline[-1][1].labels)
    dev = sentences_of(corpus / "dev.spacy", str(nlp.lang))
    random.Random(0).shuffle(dev)
    new_data = {f"{n_sentences} sentences": dev, "A new label alone": with_numbers(dev)}
    test = corpus / "test.spacy"
    numbers = with_numbers(sentences_of(test, str(nlp.lang)))
    print("| Fine-tuned on | F1 of the old labels | F1 of the new one |\n|---|--:|--:|")
    print(f"| Nothing | {f1(nlp, test):.1f} | |")
    for name, docs in new_data.items():
        with tempfile.TemporaryDirectory() as folder:
            overrides = parse_overrides(list(ctx.args))
            tuned = train(
                docs[:n_sentences], output=folder, from_model=model, overrides=overrides, quiet=True
            )
            new = "" if docs is dev else f"{f1(tuned.path, numbers, labels='NUMBER'):.1f}"
            print(f"| {name} | {f1(tuned.path, test, labels=labels):.1f} | {new} |", flush=True)


@app.command(context_settings=WITH_OVERRIDES)
def names(
    ctx: typer.Context, corpus: Corpus, lang: Annotated[str, typer.Option()], n_sentences: int = 300
) -> None:
    """Test F1 of a model that is trained on a few sentences, and given all the training split's names."""
    sentences = sentences_of(corpus / "train.spacy", lang)
    listed = {span.text: span.label_ for doc in sentences for span in doc.ents}
    few = random.Random(0).sample(sentences, n_sentences)
    known = {span.label_ for doc in few for span in doc.ents}
    test, dev = corpus / "test.spacy", sentences_of(corpus / "dev.spacy", lang)
    with tempfile.TemporaryDirectory() as folder:
        overrides = parse_overrides(list(ctx.args))
        nlp = train(few, dev, output=folder, grammar="none", overrides=overrides, quiet=True).load()
    figures = evaluate(nlp, test, train=corpus / "train.spacy").figures
    print("| | F1 |\n|---|--:|")
    print(f"| Looking the names up | {100 * figures['lookup']['other']['f1']:.1f} |")
    print(f"| The model | {100 * figures['overall']['f1']:.1f} |")
    add_names(nlp, [(name, label) for name, label in listed.items() if label in known])
    print(f"| The model with the names | {f1(nlp, test):.1f} |")
    started = time.process_time()
    add_names(nlp, [(f"Invented Name {number}", min(known)) for number in range(1_000_000)])
    seconds = time.process_time() - started
    print(f"| The same with a million more, added in {seconds:.0f} s | {f1(nlp, test):.1f} |")


if __name__ == "__main__":
    app()
