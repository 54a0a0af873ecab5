"""`evaluate`, which the command of that name calls too."""

from spacy.language import Language

from ..annotation.teachers import Teacher, load_teacher
from ..formats.labels import Labels
from .figures import run_evaluation
from .result import EvaluationResult
from .sources import Gold, read_gold


def evaluate(
    model: Teacher,
    data: Gold,
    *,
    given: str = "text",
    documents: bool = False,
    labels: Labels = None,
    train: Gold | None = None,
    compare: Teacher | None = None,
    robustness: bool = False,
    spans_key: str | None = None,
    lang: str | None = None,
    gpu_id: int = -1,
) -> EvaluationResult:
    """Score a pipeline against gold entities. The result holds the errors, and is a report in a notebook.

    model: a spaCy pipeline or its name or folder, a Hugging Face token classifier, or a file of names.
    data: a file or folder that `ner-grammar convert` reads, or several, or gold Docs or Examples.
    given: what the pipeline gets of each sentence: "text", "tokens" or "grammar".
    documents: give it whole documents as raw text, and not one sentence at a time.
    labels: rename, merge and keep only these, in gold and predictions, as in "PERSON=PER,GPE=LOC,ORG".
    train: the training data, to score seen and unseen names apart, and a look-up of its names.
    compare: a second pipeline, whose scores are subtracted from the first's.
    robustness: also score untidy copies of the data.
    spans_key: the span group that holds the predictions, or "ents"; by default found from the components.
    lang: the language, for a model that is no spaCy pipeline and so brings no tokenizer.
    gpu_id: the GPU that spaCy and PyTorch are to use from now on, or -1 for the CPU.
    """
    nlp = load_teacher(model, lang=lang, gpu_id=gpu_id)
    other = None if compare is None else load_teacher(compare, lang=lang or nlp.lang, gpu_id=gpu_id)
    gold = read_gold(data, nlp, sentences=not documents)
    evaluation = run_evaluation(
        nlp,
        gold.docs,
        given=given,
        documents=documents,
        labels=labels,
        train_docs=None if train is None else read_gold(train, nlp).docs,
        compare=other,
        robustness=robustness,
        spans_key=spans_key,
    )
    evaluation.figures["warnings"] += gold.warnings
    return EvaluationResult(
        evaluation,
        model=_name(model),
        data=gold.name,
        other=None if compare is None else _name(compare),
    )


def _name(model: Teacher) -> str:
    return f"{model.meta['lang']}_{model.meta['name']}" if isinstance(model, Language) else str(model)
