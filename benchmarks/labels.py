"""How time and memory grow with the number of labels. docs/deployment.md gives the method. Linux only."""

import time
import zlib
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import spacy
import torch
import typer
from application import apart
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam

from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.process import peak_megabytes

ARCHITECTURES = {"norg": "NorG.v2", "bem_ner": "BEM.v2", "tcaa": "TCAA.v3"}
N_LABELS = 5, 50, 200
BATCH_SENTENCES = 32


def relabel(docs: list[Doc], labels: list[str]) -> None:
    """Give each entity a label that follows from its text, so that a model can learn it."""
    for doc in docs:
        doc.spans["sc"] = doc.ents = [
            Span(doc, span.start, span.end, labels[zlib.crc32(span.text.encode()) % len(labels)])
            for span in doc.ents
        ]


def measure(component: str, data: Path, lang: str, n_labels: int, n_steps: int) -> tuple[float, float, float]:
    """Tokens a CPU second in training and then in prediction, and peak megabytes."""
    torch.set_num_threads(1)
    fix_random_seed(0)
    nlp = spacy.blank(lang)
    model: dict[str, object] = {"@architectures": f"spacy_ner_grammar.{ARCHITECTURES[component]}"}
    if component != "bem_ner":
        model["words"] = {"@misc": "spacy_ner_grammar.Words.v2"}
    if component == "norg":
        model["grammar"] = False
    pipe = nlp.add_pipe(component, config={"model": model})
    labels = [f"L{number}" for number in range(n_labels)]
    for label in labels:
        pipe.add_label(label)
    docs = read_docs(data, nlp, sentences=True)[0][: BATCH_SENTENCES * n_steps // 4]
    relabel(docs, labels)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    nlp.initialize(lambda: examples)
    optimizer, batches = Adam(0.004), list(islice(cycle(minibatch(examples, BATCH_SENTENCES)), n_steps))
    started = time.process_time()
    for batch in batches:
        nlp.update(batch, sgd=optimizer)
    training = sum(len(example) for batch in batches for example in batch) / (time.process_time() - started)
    started = time.process_time()
    n_tokens = sum(map(len, nlp.pipe((doc.text for doc in docs), batch_size=256)))
    predicting = n_tokens / (time.process_time() - started)
    return training, predicting, peak_megabytes()


def main(
    component: Annotated[str, typer.Argument(help="norg, bem_ner or tcaa.")],
    data: Path,
    lang: Annotated[str, typer.Option()],
    steps: Annotated[int, typer.Option(min=4)] = 80,
) -> None:
    print("| Labels | Training time | Prediction time | Peak memory |\n|--:|--:|--:|--:|")
    first = None
    for n_labels in N_LABELS:
        training, predicting, megabytes = apart(measure, component, data, lang, n_labels, steps)
        first = first or (training, predicting, megabytes)
        ratios = first[0] / training, first[1] / predicting, megabytes / first[2]
        print(f"| {n_labels} | " + " | ".join(f"{ratio:.1f}×" for ratio in ratios) + " |", flush=True)


if __name__ == "__main__":
    typer.run(main)
