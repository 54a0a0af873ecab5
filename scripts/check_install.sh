#!/usr/bin/env bash
# Install the committed project in a new environment outside the checkout, train on a small file there,
# package the result, and load it by name. Then export it, and run that wheel where there is no PyTorch.
#
# Usage: scripts/check_install.sh [wheel] [git]    (both, if neither is named)
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(($#)) || set -- wheel git

for way in "$@"; do
    mkdir "$work/$way" && cd "$work/$way"
    python3 -m venv venv
    install=(venv/bin/python -m pip install --quiet --no-compile)
    # shellcheck disable=SC2086 # The options are separate words.
    "${install[@]}" torch==2.13.0 ${TORCH_OPTIONS:-}
    case $way in
    wheel)
        git clone --quiet "$project" source
        venv/bin/python -m pip wheel --quiet --no-deps --wheel-dir dist ./source
        rm -rf source
        "${install[@]}" dist/*.whl
        ;;
    git) "${install[@]}" "git+file://$project" ;;
    *) echo "The ways are wheel and git, not $way." >&2 && exit 2 ;;
    esac

    # The workflow needs project.yml and its scripts. The package itself comes only from the installation.
    cp -r "$project"/assets/sample/{train,dev}.conllu "$project"/{project.yml,scripts} .
    venv/bin/ner-grammar train train.conllu dev.conllu --lang nb --base none --grammar none \
        --output out --training.max_steps 75
    venv/bin/python -m spacy project run package . --vars.pipeline out/model-best
    "${install[@]}" packages/nb_norg-1.0.0-py3-none-any.whl
    venv/bin/ner-grammar export out/model-best exported --wheel wheels --name fast
    rm -rf out packages exported
    venv/bin/python - <<'PYTHON'
from importlib.metadata import metadata

import spacy

doc = spacy.load("nb_norg")("Kari Nordmann bor i Bergen.")
assert ("Bergen", "LOC") in [(entity.text, entity.label_) for entity in doc.ents], doc.ents
package = metadata("nb_norg")
assert any(name.startswith("spacy-ner-grammar") for name in package.get_all("Requires-Dist"))
assert "## Scores" in package.get_payload()
PYTHON

    python3 -m venv small
    small/bin/python -m pip install --quiet --no-compile wheels/nb_fast-1.0.0-py3-none-any.whl
    small/bin/python - <<'PYTHON'
from importlib.util import find_spec

import spacy

assert not any(map(find_spec, ["torch", "transformers", "spacy_ner_grammar"]))
doc = spacy.load("nb_fast")("Kari Nordmann bor i Bergen.")
assert ("Bergen", "LOC") in [(entity.text, entity.label_) for entity in doc.ents], doc.ents
PYTHON
    echo "Installed from $way: trained, packaged, loaded by name, and exported to run with no PyTorch."
done
