"""One side of benchmarks/speed.py: a process that holds a pipeline, and times what it is asked to.

It needs only spaCy, so it runs in any environment. Each line of its input is a JSON list of a method's name
and arguments, and each line of its output is a result. All times are CPU seconds.
"""

import json
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Side:
    def load(self, model: str, only: str | None, wheel_folder: str | None, text: str) -> float:
        """The time from the interpreter's start to the first text's entities."""
        if wheel_folder:
            sys.path.insert(0, wheel_folder)
        import spacy

        names = spacy.util.load_meta(Path(model, "meta.json"))["components"] if only else []
        self.nlp = spacy.load(model, exclude=[name for name in names if name != only])
        self.nlp(text)
        return time.process_time()

    def has_torch(self) -> bool:
        return "torch" in sys.modules

    def megabytes(self) -> float:
        """Resident memory."""
        return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    def count(self, texts: list[str]) -> int:
        """Tokens. This is also all the warming up that a pipeline with no cache of its own can use."""
        return sum(len(self.nlp.make_doc(text)) for text in texts)

    def batches(self, batches: list[list[str]]) -> float:
        started = time.process_time()
        for texts in batches:
            for _ in self.nlp.pipe(texts, batch_size=len(texts)):
                pass
        return time.process_time() - started

    def one_by_one(self, texts: list[str]) -> list[float]:
        seconds = []
        for text in texts:
            started = time.process_time()
            self.nlp(text)
            seconds.append(time.process_time() - started)
        return seconds

    def stages(self, batches: list[list[str]]) -> dict[str, float]:
        """Where the time of one of our pipelines goes. It stays slower afterwards."""
        seconds: Counter[str] = Counter()
        running = ["Other components, and spaCy's loop"]

        def watch(owner: Any, method: str, stage: str) -> None:
            function: Callable = getattr(owner, method)

            def timed(*arguments: Any, **options: Any) -> Any:
                running.append(stage)
                started = time.process_time()
                result = function(*arguments, **options)
                taken = time.process_time() - started
                seconds[running.pop()] += taken
                seconds[running[-1]] -= taken
                return result

            setattr(owner, method, timed)

        pipe = self.nlp.pipeline[-1][1]
        if not hasattr(pipe, "decoder"):
            return {}
        model = pipe.decoder.model
        watch(pipe.decoder, "read_units", "Features")
        watch(model.features, "batch", "Features")
        watch(model.features, "project_new", "Words that are not in the cache")
        watch(model, "score", "Network")
        watch(pipe, "predict", "Decoding")
        watch(pipe, "set_annotations", "Writing spans")
        for texts in batches:
            started = time.process_time()
            docs = [self.nlp.make_doc(text) for text in texts]
            seconds["Tokenizer"] += time.process_time() - started
            taken = self.batches([docs])
            seconds[running[0]] += taken
        return dict(seconds)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    side = Side()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(side, name)(*arguments)), file=answers, flush=True)
