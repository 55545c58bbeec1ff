from workbench.corpora.corpus import *  # noqa: F403  Goes at 00:35: import corpora.corpus.
