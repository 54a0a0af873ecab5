from spacy_ner_grammar.formats.passages import MOST_WORDS, cut_passages, sentence_starts, split_words


def passages(text, keep_whole=()):
    return [text[start:end] for start, end in cut_passages(text, keep_whole)]


def test_initials_abbreviations_and_wrapped_lines_end_no_sentence():
    sentences = ["J. K. Moe bor f.eks. i St. Paul. ", "«Kom!» ", "Kari\nHolm kom\n\n", "下雨了。", "好"]
    text = "".join(sentences)
    assert sentence_starts(text) == [text.index(sentence) for sentence in sentences]
    assert sentence_starts("Se Yahoo! News", [(3, 14)]) == [0]


def test_passages_end_with_sentences_and_lose_no_word():
    text = "  " + "Dette er en setning på ti ord i alt. " * 30
    found = passages(text)
    assert [len(split_words(passage)) for passage in found] == [120, 120, 60]
    assert " ".join(found) == text.strip()
    assert passages(" \n ") == []


def test_text_with_no_sentence_end_is_cut_but_not_inside_a_name():
    text = "ord " * 1000
    assert max(len(passage.split()) for passage in passages(text)) == MOST_WORDS
    assert len(passages(text, [(4 * 119, 4 * 122)])[0].split()) == 80
    assert [len(passage) for passage in passages("字" * 300)] == [120, 120, 60]


def test_a_word_keeps_its_marks_and_joiners():
    words = ["हिन्दी", "தமிழ்", "مُحَمَّد", "Fern\u00adwick", "می\u200cروم"]
    assert split_words(" ".join(words)) == words
