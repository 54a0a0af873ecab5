"""Work grows in step with the file. Lines of Python run are counted, as a clock would be noisy."""

import sys

import pytest
from formats.gold_view import jsonl


def offsets(n):
    return [[7 * i, 7 * i + 4, "X"] for i in range(n)]


def treebank(n):
    return "".join(f"{i + 1}\tKari\t_\tX\t_\t_\t{i}\tdep\t_\tner=B-X\n" for i in range(n))


def terms(n):
    return "<set><article>" + '<sentence><cons sem="G#DNA">a</cons>b</sentence>' * n + "</article></set>"


# One long document each, which is where a scan for every entity or sentence would show.
FILES = {
    "a.conll": lambda n: "-DOCSTART-\n" + "Kari B-X\nser O\n\n" * n,
    "a.conllu": treebank,
    "a.gold_conll": lambda n: "a 0 0 Kari NN * - - - - (X) -\n\n" * n,
    "a.xml": terms,
    "a.ann": lambda n: "".join(f"T1\tX {a} {a + 1};{a + 2} {b}\n" for a, b, _ in offsets(n)),
    "text.jsonl": lambda n: jsonl({"text": "Karien " * n, "label": offsets(n)}),
    "names.jsonl": lambda n: jsonl(
        {"text": " ".join(f"a{i}" for i in range(n)), "entities": {"X": [f"a{i}" for i in range(n)]}}
    ),
    "passes.jsonl": lambda n: jsonl({"text": "Karien " * n, "_input_hash": 1, "spans": offsets(n)}) * 2,
    "a.pubtator": lambda n: (
        f"1|t|{'Karien ' * n}\n" + "".join(f"1\t{a}\t{b}\tKari\tX\n" for a, b, _ in offsets(n))
    ),
    "webanno.tsv": lambda n: (
        f"#FORMAT=WebAnno TSV 3.3\n#T_SP=A|b\n#Text={'Karien ' * n}\n"
        + "".join(f"1-1\t{a}-{b}\tKari\tX\n1-2\t{b}-{b + 2}\ten\t_\n" for a, b, _ in offsets(n))
    ),
    "tokens.jsonl": lambda n: jsonl({"tokens": ["a"] * 7 * n, "entities": offsets(n)}),
}


@pytest.mark.parametrize("name", FILES)
def test_four_times_the_file_takes_at_most_five_times_the_work(read, name):
    def lines_run(n):
        count, before = 0, sys.gettrace()

        def trace(frame, event, argument):
            nonlocal count
            count += 1
            return trace if "spacy_ner_grammar" in frame.f_code.co_filename else None

        sys.settrace(trace)
        try:
            _, report = read(name, FILES[name](n), beside={"a.txt": "Karien " * n}, sentences=True)
        finally:
            sys.settrace(before)
        assert report.labels.total() == n
        return count

    lines_run(1)  # Imports and caches.
    assert lines_run(400) < 5 * lines_run(100)
