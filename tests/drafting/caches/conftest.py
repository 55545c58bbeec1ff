import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import workbench as wb


@pytest.fixture
def word_tokenizer(tmp_path):
    """Makes a tokenizer whose vocabulary is the words given."""

    def make(*words):
        model = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, words[0]))
        model.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        path = tmp_path / f"{'-'.join(words)}.json"
        model.save(str(path))
        return wb.tokenizer(path)

    return make
