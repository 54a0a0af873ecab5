"""Reading XML with line numbers, which ElementTree lacks, and within the limit on nesting."""

from xml.parsers import expat

from ..source import MAX_NESTING, Source, show


class XmlReader:
    """A subclass handles the events. During each, `path` ends with the element in question."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path: list[str] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self.characters
        self._parser.EntityDeclHandler = self._refuse_entity
        self._blank_lines = 0

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber + self._blank_lines

    def read(self, data: bytes) -> None:
        """Send the events of a whole file."""
        xml = data.removeprefix(b"\xef\xbb\xbf").lstrip()
        self._blank_lines = data.count(b"\n", 0, len(data) - len(xml))
        try:
            self._parser.Parse(xml, True)
        except expat.ExpatError as error:
            raise self.source.error(f"not valid XML: {expat.ErrorString(error.code)}", self.line) from None
        except (LookupError, ValueError) as error:
            if type(error) not in (LookupError, ValueError):
                raise
            raise self.source.error(
                f"cannot read the XML's encoding ({error}): save it as UTF-8", 1
            ) from None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def characters(self, text: str) -> None:
        raise NotImplementedError

    def end(self, name: str) -> None:
        raise NotImplementedError

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.path) >= MAX_NESTING:
            message = f"the XML is nested deeper than the limit of {MAX_NESTING} levels"
            raise self.source.error(message, self.line)
        self.path.append(name)
        self.start(name, attributes)

    def _end(self, name: str) -> None:
        self.end(name)
        self.path.pop()

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self.source.error(f"declares the XML entity {show(name)}", self.line)
