"""The GENIA term corpus, as its XML file or the archive around it.

Each article is one Doc, with its sentences marked and its MEDLINE number in `doc.user_data["id"]`. The JSONL
copies have the same value under `doc_id`, so they can split the archive:

    dev_ids = {doc.user_data["id"] for doc in read_docs(Path("dev.jsonl"), nlp)[0]}
    docs, _ = read_docs(Path("GENIAcorpus3.02.tgz"), nlp, sentences=True)
    dev = [doc for doc in docs if doc.user_data["id"] in dev_ids]
"""

import io
import re
import tarfile
from collections.abc import Iterator
from typing import NamedTuple

from ..document import Document, Mention, Range
from ..source import Source
from ..streams import MAX_NESTING
from .bioc import XmlReader

# The benchmark's five types. Subclasses such as DNA_molecule count as their parent.
_LABEL = re.compile(r"G#(DNA|RNA|protein|cell_line|cell_type)(_|$)")
_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE set|set>)")


class Term(NamedTuple):
    """A <cons> element. `inner` has all those inside it, in the order in which they end."""

    start: int
    end: int
    lex: str
    sem: str
    line: int
    inner: list["Term"]


def _letters(lex: str) -> str:
    """The corpus is not consistent about plurals, articles, hyphens or case."""
    return re.sub(r"^the_|s(?=[_*)]|$)|[^\w+]|_", "", lex).lower()


def _spell(name: str, parts: list[tuple[str, Range]]) -> tuple[Range, ...]:
    """Where several parts could begin the name, the one nearest to the rest wins."""
    prefixes: dict[int, tuple[Range, ...]] = {0: ()}
    for letters, (start, end) in parts:
        for size, fragments in list(prefixes.items()):
            if letters and name.startswith(letters, size) and (not fragments or fragments[-1][1] <= start):
                prefixes[size + len(letters)] = (*fragments, (start, end))
        if len(name) in prefixes:
            return prefixes[len(name)]
        if len(prefixes) > MAX_NESTING:
            break
    return ()


def conjuncts(term: Term, source: Source) -> Iterator[Mention]:
    """A mention for each term of a coordination: "B and T cells" holds "B cells", with a gap, and "T cells".

    The outer element names each term in full, as lex="(AND B_cell T_cell)". The inner ones mark the parts, as
    lex="B*", "T*" and "*cell". A term is the parts that spell its name, and has no fragments if none do.
    """
    classes = re.findall(r"G#[^\s()]+", term.sem)
    if max(len(classes), len(term.inner)) > MAX_NESTING:
        raise source.error(f"a coordination has more than the limit of {MAX_NESTING} parts", term.line)
    operators = set(re.findall(r"\([^\s(]+", term.sem))
    names = [_letters(word) for word in term.lex.split() if word not in operators]
    parts = [(_letters(part.lex), (part.start, part.end)) for part in term.inner]
    for i, label in enumerate(classes):
        yield Mention(_spell(names[i], parts) if len(names) == len(classes) else (), label, term.line)


def is_tar(data: bytes) -> bool:
    """Whether these bytes are a tar archive."""
    return data[257:262] == b"ustar"


def looks_like_genia(source: Source) -> bool:
    """Any tar archive, or XML that is not BioC. The reader says so if they hold something else."""
    return is_tar(source.data) or bool(_START.match(source.data))


def _xml(source: Source) -> bytes:
    if not is_tar(source.data):
        return source.data
    try:
        with tarfile.open(fileobj=io.BytesIO(source.data), mode="r:") as archive:
            members = [m for m in archive if m.isfile() and re.search(r"(^|/)[^./][^/]*\.xml$", m.name)]
            if len(members) != 1 or not (file := archive.extractfile(members[0])):
                raise source.error("this archive is not GENIA's: unpack it, and give the folder")
            source.check_size(members[0].size)
            return file.read()
    except tarfile.TarError as error:
        raise source.error(f"the archive is damaged or cut short ({error})") from None


class _Articles(XmlReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.documents: list[Document] = []
        self.other_classes: dict[str, list[int]] = {}
        self.parts: list[str] = []
        self.size = 0
        self.open_terms: list[Term] = []

    def append(self, text: str) -> None:
        self.parts.append(text)
        self.size += len(text)

    def start(self, name: str, attributes: dict[str, str]) -> None:
        line = self.line
        parent = {"sentence": "article", "bibliomisc": "article", "cons": "sentence"}.get(name)
        if parent and parent not in self.path:
            raise self.source.error(f"not GENIA's XML: <{name}> is outside any <{parent}>", line)
        if name in ("article", "sentence") and name in self.path[:-1]:
            raise self.source.error(f"not GENIA's XML: <{name}> is inside another", line)
        if name == "article":
            self.documents.append(Document("", line))
            self.parts, self.size = [], 0
        elif name == "sentence":
            self.append(" " if self.size else "")
            self.documents[-1].sentence_starts.append(self.size)
        elif name == "cons":
            lex, sem = attributes.get("lex", ""), attributes.get("sem", "")
            self.open_terms.append(Term(self.size, self.size, lex, sem, line, []))

    def characters(self, text: str) -> None:
        if "sentence" in self.path:
            self.append(text)
        elif self.path[-1] == "bibliomisc" and text.strip():
            self.documents[-1].id = text.strip()

    def end(self, name: str) -> None:
        if name == "article":
            self.documents[-1].text = "".join(self.parts)
        elif name == "cons":
            term = self.open_terms.pop()._replace(end=self.size)
            if self.open_terms:
                self.open_terms[-1].inner.extend([*term.inner, term])
            if term.sem.startswith("("):
                for mention in conjuncts(term, self.source):
                    self.add(mention)
            elif term.sem:
                self.add(Mention(((term.start, term.end),), term.sem, term.line))

    def add(self, mention: Mention) -> None:
        if not (label := _LABEL.match(mention.label)):
            self.other_classes.setdefault(mention.label, []).append(mention.line)
        elif mention.fragments:
            self.documents[-1].mentions.append(mention._replace(label=label[1]))
        else:
            self.source.repair("dropped a coordinated term that its parts do not spell", mention.line)


def parse_genia(source: Source) -> Iterator[Document]:
    """Read each article, with the terms of the benchmark's five types."""
    articles = _Articles(source)
    articles.read(_xml(source))
    if not any(document.sentence_starts for document in articles.documents):
        raise source.error("the only XML that can be read is BioC, or GENIA's with <article> and <sentence>")
    for name, lines in articles.other_classes.items():
        source.leave_out(f"the {name} terms, which are not of the five types", lines[0], f"{len(lines):,}")
    seen = set()
    for document in articles.documents:
        if document.id is not None and document.id in seen:
            source.repair("dropped a second article with the same id", document.line, document.id)
        else:
            seen.add(document.id)
            yield document
