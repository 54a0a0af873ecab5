title: spacy-ner-grammar
description: >
  Train norg, bem_ner or tcaa on a public corpus. To set a variable, give the project's folder too:
  `spacy project run train-norg . --vars.corpus dane`. docs/workflows.md has the details.

vars:
  # train-norg: norne-nob (the default), norne-nno, dane, turku
  # train-bem: weibo (the default), uner-zh, ontonotes
  # train-tcaa: genia (the default), genia-discontinuous, litbank, ace
  # benchmark: any one of these. The default is six corpora in turn.
  corpus: default
  # The folder that holds your copy of ontonotes or ace.
  source: none
  # default, paper, frozen, transformer, stock, or a config file.
  # For the distill workflows it is the teacher's, and the default is transformer.
  config: default
  # For the frozen and transformer configs: a Hugging Face model or a folder, in place of the config's own.
  encoder: default
  # For norg and tcaa: pretrained, treebank, gold or none. The default is treebank for Nynorsk, none for
  # GENIA and ACE, and else pretrained.
  grammar: default
  seed: 0
  # For the distill workflows: your own unlabelled text, a file or folder. The default is public text.
  text: default
  # How many words of it the teacher labels, or 0 for all.
  words: 1500000
  # How many seeds the benchmark trains each model with. With 0, it only records the finished runs.
  seeds: 3
  gpu_id: -1
  # The trained pipeline to package, and the wheel's version.
  pipeline: training/norg-norne-nob/model-best
  version: 1.0.0

directories: [assets, corpus, training, packages]

workflows:
  demo: [demo-train, demo-score, demo-show]
  train-norg: [norg-prepare, norg-train, norg-score]
  train-bem: [bem-prepare, bem-train, bem-score]
  train-tcaa: [tcaa-prepare, tcaa-train, tcaa-score]
  distill-norg: [norg-prepare, norg-distill]
  distill-bem: [bem-prepare, bem-distill]
  distill-tcaa: [tcaa-prepare, tcaa-distill]
  package: [wheel]

# The commands declare no outputs: their paths depend on the variables, so each checks for itself.
commands:
  - name: demo-train
    help: Train a parser and norg on the sample corpus.
    script:
      - >-
        python -m spacy_ner_grammar train assets/sample/train.conllu assets/sample/dev.conllu
        --model norg --lang nb --base none --grammar treebank --output training/demo --resume --overwrite --quiet
  - name: demo-score
    help: Score the demo's pipeline.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project demo-score training/demo/model-best
        assets/sample/test.conllu assets/sample/train.conllu
  - name: demo-show
    help: Print the entities of new sentences.
    script:
      - python -m spacy_ner_grammar.cli.project show training/demo/model-best assets/sample/new.txt

  - name: norg-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m spacy_ner_grammar.cli.project prepare norg "${vars.corpus}" "${vars.source}"
  - name: norg-train
    help: Train, or carry on an interrupted run.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project train norg
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}"
  - name: norg-score
    help: Score on the test split.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project score norg
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}"
  - name: norg-distill
    help: Train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project distill norg
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}" --text "${vars.text}" --words=${vars.words}

  - name: bem-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m spacy_ner_grammar.cli.project prepare bem "${vars.corpus}" "${vars.source}"
  - name: bem-train
    help: Train, or carry on an interrupted run.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project train bem
        "${vars.corpus}" "${vars.config}" default ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}"
  - name: bem-score
    help: Score on the test split.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project score bem
        "${vars.corpus}" "${vars.config}" default ${vars.seed}
        --encoder "${vars.encoder}"
  - name: bem-distill
    help: Train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project distill bem
        "${vars.corpus}" "${vars.config}" default ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}" --text "${vars.text}" --words=${vars.words}

  - name: tcaa-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m spacy_ner_grammar.cli.project prepare tcaa "${vars.corpus}" "${vars.source}"
  - name: tcaa-train
    help: Train, or carry on an interrupted run.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project train tcaa
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}"
  - name: tcaa-score
    help: Score on the test split.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project score tcaa
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}"
  - name: tcaa-distill
    help: Train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project distill tcaa
        "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed} --gpu-id=${vars.gpu_id}
        --encoder "${vars.encoder}" --text "${vars.text}" --words=${vars.words}

  - name: benchmark
    help: Train our models and spaCy's own on the same data, and write the table in docs/results.md.
    script:
      - >-
        python -m spacy_ner_grammar.cli.project benchmark
        "${vars.corpus}" "${vars.source}" ${vars.seeds} docs/results.md --gpu-id=${vars.gpu_id}

  - name: ablate-norg
    help: Train the baselines and ablations of the NorG paper, and write its tables in docs/papers.md.
    script:
      - python -m spacy_ner_grammar.cli.project ablate norg ${vars.seed} docs/papers.md --gpu-id=${vars.gpu_id}
  - name: ablate-bem
    help: Train the baselines and ablations of the BEM-NER paper, and write its tables in docs/papers.md.
    script:
      - python -m spacy_ner_grammar.cli.project ablate bem ${vars.seed} docs/papers.md --gpu-id=${vars.gpu_id}
  - name: ablate-tcaa
    help: Train the baselines and ablations of the TCAA paper, and write its tables in docs/papers.md.
    script:
      - python -m spacy_ner_grammar.cli.project ablate tcaa ${vars.seed} docs/papers.md --gpu-id=${vars.gpu_id}

  - name: wheel
    help: Build a wheel of a trained pipeline, with a model card.
    script:
      - python -m spacy_ner_grammar.cli.project package "${vars.pipeline}" packages "${vars.version}"
