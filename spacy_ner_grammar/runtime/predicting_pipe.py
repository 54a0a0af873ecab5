"""What an exported component and a cascade share: neither can be trained, so spaCy gives them no batches."""

from collections.abc import Iterable, Iterator

from spacy.pipeline import Pipe
from spacy.tokens import Doc
from spacy.util import minibatch


class PredictingPipe(Pipe):
    """A subclass has `predict` and `set_annotations`, as a `TrainablePipe` does."""

    name: str

    def __call__(self, doc: Doc) -> Doc:
        self._annotate_batch([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Annotate a stream of Docs, a batch at a time."""
        for docs in minibatch(stream, size=batch_size):
            try:
                self._annotate_batch(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def _annotate_batch(self, docs: list[Doc]) -> None:
        self.set_annotations(docs, self.predict(docs))  # type: ignore[attr-defined]
