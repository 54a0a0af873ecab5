title: spacy-ner-grammar
description: >
  Train norg, bem_ner or tcaa on a public corpus. To set a variable, give the project's folder too:
  `spacy project run train-norg . --vars.corpus dane`. docs/workflows.md has the details.

vars:
  # train-norg: norne-nob (the default), norne-nno, dane, turku
  # train-bem: weibo (the default), uner-zh, ontonotes
  # train-tcaa: genia (the default), genia-discontinuous, litbank, ace
  # benchmark: any one of these. The default is six corpora in turn.
  # benchmark-small: fashion, food, tweets, science, maintenance, recipes, dane-500, genia-500.
  # The default is all of them.
  corpus: default
  # The folder that holds your copy of ontonotes or ace.
  source: none
  # default, paper, transformer, stock, or a config file.
  # For the distill workflows it is the teacher's, and the default is transformer.
  config: default
  # For the transformer config: a Hugging Face model or a folder, in place of the config's own.
  encoder: default
  # For norg and tcaa: pretrained, treebank, gold or none. The default is treebank for Nynorsk, none for
  # GENIA and ACE, and else pretrained.
  grammar: default
  # The random seed. For the distill workflows it is the student's.
  seed: 0
  # For the distill workflows: your own unlabelled text, a file or folder. The default is public text.
  text: default
  # How many words of it the teacher labels, or 0 for all.
  words: 1500000
  # How many seeds a benchmark trains each model with. With 0, it trains nothing, and writes its table.
  seeds: 3
  # For benchmark-small: baseline, default, accuracy, texts, or all.
  route: all
  # The GPU to use, or -1 for the CPU.
  gpu_id: -1
  # The trained pipeline to package.
  pipeline: training/norg-norne-nob/model-best
  # Its wheel's version.
  version: 1.0.0

  # Where the corpora are.
  norne: https://raw.githubusercontent.com/ltgoslo/norne/bd311de55b5a7fc1255aee7b088364f8271c2330/ud
  turku: https://raw.githubusercontent.com/TurkuNLP/turku-ner-corpus/41856819d45580f1c4ce7100e75ea6b859fb75dc/data/conll
  weibo: https://raw.githubusercontent.com/hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data
  uner: https://raw.githubusercontent.com/UniversalNER/UNER_Chinese-GSDSIMP/1f0307599dece7b83f4cba90ce9b63ef37a7b162
  genia: https://raw.githubusercontent.com/yhcc/CNN_Nested_NER/d1c9fae196e2d7692f3d5afd86694dd933b08d71/preprocess/outputs/genia

directories: [assets, corpus, training, packages]

# `spacy project assets` fetches these, but no workflow needs it to: each fetches what it lacks.
# `sha256` and `unpacked` are our own keys, which scripts/assets.py explains. spaCy would rewrite an address
# at github.com, so archives come from codeload.github.com.
assets:
  - dest: assets/norne-nob/train.conllu
    url: ${vars.norne}/nob/no_bokmaal-ud-train.conllu
  - dest: assets/norne-nob/dev.conllu
    url: ${vars.norne}/nob/no_bokmaal-ud-dev.conllu
    checksum: d308356457b2730cd148ce6b136a6d17
  - dest: assets/norne-nob/test.conllu
    url: ${vars.norne}/nob/no_bokmaal-ud-test.conllu
    checksum: f63707fa04b9432a70b9caaf53dcdc9d
  - dest: assets/norne-nno/train.conllu
    url: ${vars.norne}/nno/no_nynorsk-ud-train.conllu
  - dest: assets/norne-nno/dev.conllu
    url: ${vars.norne}/nno/no_nynorsk-ud-dev.conllu
    checksum: 597af6ac6cd4f696a80cbf3f42c090b1
  - dest: assets/norne-nno/test.conllu
    url: ${vars.norne}/nno/no_nynorsk-ud-test.conllu
    checksum: 8a62480e26b735fae33fc402526078ed
  - dest: assets/turku/train.tsv
    url: ${vars.turku}/train.tsv
    checksum: 8f9e0efc643a2acea8250a913beb7190
  - dest: assets/turku/dev.tsv
    url: ${vars.turku}/dev.tsv
    checksum: ef35a52d7d58a3798156035b4212b37b
  - dest: assets/turku/test.tsv
    url: ${vars.turku}/test.tsv
    checksum: 9d1fc4632904cc71ceb53a0316b210d4
  - dest: assets/weibo/train.conll
    url: ${vars.weibo}/weiboNER_2nd_conll.train
    checksum: 452359bfc9c5b1a5196b16772e5ff8bb
  - dest: assets/weibo/dev.conll
    url: ${vars.weibo}/weiboNER_2nd_conll.dev
    checksum: 1c0d3912fb7162d9c36450efe34dedd4
  - dest: assets/weibo/test.conll
    url: ${vars.weibo}/weiboNER_2nd_conll.test
    checksum: 8e098069b27c3765726416ecce6b1b01
  - dest: assets/uner-zh/train.iob2
    url: ${vars.uner}/zh_gsdsimp-ud-train.iob2
    checksum: 4ce98806d11c3f51f682da401aeeed16
  - dest: assets/uner-zh/dev.iob2
    url: ${vars.uner}/zh_gsdsimp-ud-dev.iob2
    checksum: 29d1e21a946bfcfde55593757ffd544d
  - dest: assets/uner-zh/test.iob2
    url: ${vars.uner}/zh_gsdsimp-ud-test.iob2
    checksum: 42f935210a7a505b57e4bfd863abc1f9
  - dest: assets/genia/train.jsonl
    url: ${vars.genia}/train.jsonlines
  - dest: assets/genia/dev.jsonl
    url: ${vars.genia}/dev.jsonlines
    sha256: 18deb63b0f86623c2881b1c91297b3cb86d60414b2b1acc60e0a97cc573cc8b1
  - dest: assets/genia/test.jsonl
    url: ${vars.genia}/test.jsonlines
    sha256: d20ea84b8dfc707e9350196156af95581d0b53530d3bfbb842ac87eaf9005b6b
  - dest: assets/genia/GENIAcorpus3.02.tgz
    url: https://www.nactem.ac.uk/GENIA/current/GENIA-corpus/Term/GENIAcorpus3.02.tgz
    checksum: f9ae8da6393e72914835c77cbbcca173
  # The MD5 that DaNLP publishes covers only the first MiB of this archive.
  - dest: assets/dane/archive.zip
    url: https://danlp-downloads.alexandra.dk/datasets/ddt.zip
    unpacked:
      train.conllu: {members: "*.train.conllu", sentences: 4383, entities: 4003}
      dev.conllu: {members: "*.dev.conllu", sentences: 564, entities: 480}
      test.conllu: {members: "*.test.conllu", sentences: 565, entities: 558}
  - dest: assets/litbank/archive.zip
    url: https://codeload.github.com/dbamman/litbank/zip/3e50db0ffc033d7ccbb94f4d88f6b99210328ed8
    extra: true
    unpacked:
      train: {members: "*/entities/tsv/*.tsv", checksum: d957a865875ba82ea2e79527f8159493}
      dev: {members: "*/entities/tsv/*.tsv", checksum: f5e37b200c70fa8198123f318ce2faf9}
      test: {members: "*/entities/tsv/*.tsv", checksum: d0840da9ffd223b5fd94d6d12e14bf98}
  - dest: assets/unlabelled/norec.zip
    url: https://codeload.github.com/ltgoslo/norec/zip/7811bdb4bee5f7bda094daac79ac328cb71d1e5a
    extra: true
  - dest: assets/unlabelled/norquad.zip
    url: https://codeload.github.com/ltgoslo/NorQuAD/zip/701f7db6a51f0264a282ce1ff8e59580251b391e
    extra: true
  - dest: assets/unlabelled/lcc-sentiment.zip
    url: https://codeload.github.com/fnielsen/lcc-sentiment/zip/7d3237742ebf07f54e0347963eaacc82d039aeb6
    extra: true
  - dest: assets/unlabelled/ncbi-disease.zip
    url: https://codeload.github.com/spyysalo/ncbi-disease/zip/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec
    extra: true
  - dest: assets/unlabelled/bc2gm-corpus.zip
    url: https://codeload.github.com/spyysalo/bc2gm-corpus/zip/018161681145daf751af037cb890f3a54f62a74d
    extra: true

workflows:
  demo: [demo-train, demo-show]
  train-norg: [norg-prepare, norg-train, finish]
  train-bem: [bem-prepare, bem-train, finish]
  train-tcaa: [tcaa-prepare, tcaa-train, finish]
  distill-norg: [norg-prepare, norg-distill, finish]
  distill-bem: [bem-prepare, bem-distill, finish]
  distill-tcaa: [tcaa-prepare, tcaa-distill, finish]
  package: [wheel]

# spaCy skips a command whose script, deps and outputs are as it left them. Where the variables decide which
# files those are, two .state files stand for them: see scripts/state.py. A command with no outputs always
# runs, and passes over the work that it finds done.
commands:
  - name: demo-train
    help: Train the three models on the invented samples, and write a report.
    script:
      - python -m scripts.demo train
    deps: [assets/sample, configs, scripts/demo.py]
    outputs: [training/demo, training/demo-bem, training/demo-tcaa]
  - name: demo-show
    help: Print the entities of new sentences.
    script:
      - python -m scripts.demo show
    deps: [training/demo, training/demo-bem, training/demo-tcaa]

  - name: norg-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m scripts prepare norg "${vars.corpus}" "${vars.source}"
      - &note-state python -m scripts.state inputs "${vars.config}" "${vars.encoder}" "${vars.text}"
  - name: norg-train
    help: After norg-prepare, train or carry on an interrupted run, and score on the test split.
    script:
      - >-
        python -m scripts train norg "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id}
      - &note-results python -m scripts.state results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]
  - name: norg-distill
    help: After norg-prepare, train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m scripts distill norg "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id} --text "${vars.text}" --words=${vars.words}
      - *note-results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]

  - name: bem-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m scripts prepare bem "${vars.corpus}" "${vars.source}"
      - *note-state
  - name: bem-train
    help: After bem-prepare, train or carry on an interrupted run, and score on the test split.
    script:
      - >-
        python -m scripts train bem "${vars.corpus}" "${vars.config}" default ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id}
      - *note-results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]
  - name: bem-distill
    help: After bem-prepare, train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m scripts distill bem "${vars.corpus}" "${vars.config}" default ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id} --text "${vars.text}" --words=${vars.words}
      - *note-results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]

  - name: tcaa-prepare
    help: Get, check and convert the corpus, and get the pretrained pipeline.
    script:
      - python -m scripts prepare tcaa "${vars.corpus}" "${vars.source}"
      - *note-state
  - name: tcaa-train
    help: After tcaa-prepare, train or carry on an interrupted run, and score on the test split.
    script:
      - >-
        python -m scripts train tcaa "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id}
      - *note-results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]
  - name: tcaa-distill
    help: After tcaa-prepare, train a teacher, then the default model on its predictions, and score both.
    script:
      - >-
        python -m scripts distill tcaa "${vars.corpus}" "${vars.config}" "${vars.grammar}" ${vars.seed}
        --encoder "${vars.encoder}" --gpu-id=${vars.gpu_id} --text "${vars.text}" --words=${vars.words}
      - *note-results
    deps: [corpus, training/inputs.state]
    outputs: [training/results.state]

  - name: finish
    help: Remove the .state files, so that no later step is skipped on their word once they are old.
    script:
      - python -m scripts.state clear

  - name: benchmark
    help: Train our models and spaCy's own on the same data, and write the table in docs/results.md.
    script:
      - python -m scripts benchmark "${vars.corpus}" "${vars.source}" ${vars.seeds} docs/results.md --gpu-id=${vars.gpu_id}
    deps: [docs/results.md]
  - name: benchmark-small
    help: Train on eight small corpora by each route, and write the table in docs/results.md.
    script:
      - python -m scripts benchmark-small "${vars.corpus}" "${vars.route}" --seed=${vars.seed} --seeds=${vars.seeds}
    deps: [docs/results.md]

  - name: ablate-norg
    help: Train the baselines and ablations of the NorG paper, and write its tables in docs/norg.md.
    script:
      - python -m scripts ablate norg ${vars.seed} docs/norg.md --gpu-id=${vars.gpu_id}
    deps: [docs/norg.md]
  - name: ablate-bem
    help: Train the baselines and ablations of the BEM-NER paper, and write its tables in docs/bem_ner.md.
    script:
      - python -m scripts ablate bem ${vars.seed} docs/bem_ner.md --gpu-id=${vars.gpu_id}
    deps: [docs/bem_ner.md]
  - name: ablate-tcaa
    help: Train the baselines and ablations of the TCAA paper, and write its tables in docs/tcaa.md.
    script:
      - python -m scripts ablate tcaa ${vars.seed} docs/tcaa.md --gpu-id=${vars.gpu_id}
    deps: [docs/tcaa.md]

  - name: wheel
    help: Build a wheel of a trained pipeline, with a model card.
    script:
      - python -m scripts package "${vars.pipeline}" packages "${vars.version}"
    deps: ["${vars.pipeline}"]
    outputs: [packages]
    # The wheel also holds this package's code, and the test scores that lie beside the pipeline.
    no_skip: true
