"""The tutorial's steps from a list of names, with simulated corrections. See docs/distill.md."""

from pathlib import Path
from typing import Annotated, Any

import srsly
import typer

from spacy_ner_grammar import distill, evaluate, select, train
from spacy_ner_grammar.cli.from_options import parse_overrides

app = typer.Typer(add_completion=False)


def corrected(passage: str, records: list[dict]) -> dict:
    """The passage with the gold spans of the record that it was cut from."""
    record = next(record for record in records if passage in record["text"])
    start = record["text"].index(passage)
    spans = [
        span | {"start": span["start"] - start, "end": span["end"] - start}
        for span in record["spans"]
        if start <= span["start"] and span["end"] <= start + len(passage)
    ]
    return {"text": passage, "spans": spans}


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def main(
    ctx: typer.Context,
    names: Path,
    texts: Path,
    corpus: Annotated[Path, typer.Argument(help="A folder with train.jsonl, dev.jsonl and test.jsonl.")],
    lang: Annotated[str, typer.Option()],
    output: Path = Path("training/from-list"),
    base: str | None = None,
    n: Annotated[int, typer.Option(help="How many passages are corrected.")] = 100,
    split: Annotated[list[str] | None, typer.Option(help="What to score. Default: dev and test.")] = None,
) -> None:
    """Further options override each model's config. A second run reuses the models that are finished."""
    overrides = parse_overrides(list(ctx.args))
    shared: dict[str, Any] = {"lang": lang, "base": base, "overrides": overrides, "resume": True}
    student = distill(names, texts, output=output / "student", **shared)

    records = list(srsly.read_jsonl(corpus / "train.jsonl"))
    chosen = select(student.path, [record["text"] for record in records], n=n).passages
    gold = output / "corrected.jsonl"
    srsly.write_jsonl(gold, [corrected(passage.text, records) for passage in chosen])
    models = {
        "The list alone": names,
        "`distill` from the list": student.path,
        f"{n} corrected passages alone, with `train`": train(gold, output=output / "alone", **shared).path,
        "`distill` from the list, with those as `--train`": distill(
            names, texts, train=gold, output=output / "better", **shared
        ).path,
    }

    splits = split or ["dev", "test"]
    print(
        "\n| |" + "".join(f" {name.capitalize()} F1 |" for name in splits) + "\n|---|" + "--:|" * len(splits)
    )
    for row, model in models.items():
        figures = (evaluate(model, corpus / f"{name}.jsonl", lang=lang).figures for name in splits)
        print(f"| {row} |" + "".join(f" {100 * each['overall']['f1']:.1f} |" for each in figures), flush=True)


if __name__ == "__main__":
    app()
